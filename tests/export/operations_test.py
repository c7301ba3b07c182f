"""Each conversion against LibTorch, through a model that the project does not ship.

tests/fixtures/scripted.cpp explains the lines.
"""

import json
import re

import numpy as np
from harness import SOURCE, ExportTest

ARITHMETIC = """
size aten::abs x
_p aten::add.Tensor size 0.5
r aten::flip x [1,-1]
add aten::add.Tensor x r 2
add_number aten::add.Scalar x 3
sub aten::sub.Tensor x ~[4,1,1] 0.5
rsub aten::rsub.Scalar x 2 3
mul aten::mul.Tensor x r
div aten::div.Tensor x _p
floor_div aten::div.Tensor_mode x 0.25 'floor
neg aten::neg x
exp aten::exp x
log aten::log _p
sqrt aten::sqrt _p
rsqrt aten::rsqrt _p
reciprocal aten::reciprocal _p
square aten::pow.Tensor_Scalar x 2
power aten::pow.Tensor_Tensor _p x
clamp aten::clamp x -0.5 1
clamp_low aten::clamp x 0.1
clamp_min aten::clamp_min x 0.1
clamp_max aten::clamp_max x 0.1
hardtanh aten::hardtanh x 0 0.6
relu aten::relu x
leaky aten::leaky_relu x 0.2
sigmoid aten::sigmoid x
_large aten::mul.Tensor x 100
log_sigmoid aten::log_sigmoid _large
tanh aten::tanh x
sin aten::sin x
cos aten::cos x
erf aten::erf x
gelu aten::gelu x
gelu_tanh aten::gelu x 'tanh
silu aten::silu x
hardswish aten::hardswish x
hardsigmoid aten::hardsigmoid x
sign aten::sign x
floor aten::floor x
ceil aten::ceil x
maximum aten::maximum x r
minimum aten::minimum x r
gt aten::gt.Scalar x 0.3
lt aten::lt.Scalar r 0.3
ge aten::ge.Tensor x r
le aten::le.Scalar floor 0
eq aten::eq.Tensor gt lt
ne aten::ne.Scalar floor 0
both aten::logical_and gt lt
either aten::logical_or gt lt
neither aten::logical_not either
where aten::where.self gt x 2.5
loss aten::smooth_l1_loss x r 0 0.7
loss_mean aten::smooth_l1_loss x r 1 0.0
loss_sum aten::smooth_l1_loss x r 2
dropout aten::dropout x 0.5 false
detach aten::detach x
draft toolkit::draft x [2,2]
clone aten::clone x
contiguous aten::contiguous r
"""

TYPES = """
_x aten::mul.Tensor x 5
whole aten::to.dtype _x :7
_size aten::abs _x
byte aten::to.dtype _size :2
double aten::to.dtype x :11
flag aten::gt.Scalar whole 1.5
wrapped aten::mul.Tensor byte 100
ratio aten::div.Tensor whole 2
floor_div aten::div.Tensor_mode whole 3 'floor
mixed aten::add.Tensor whole x
masked aten::mul.Tensor flag x
either aten::add.Tensor flag flag
count aten::sum.dim_IntList flag [1]
running aten::cumsum flag 2
chosen aten::where.self flag byte byte
padded aten::constant_pad_nd byte [1,2] 7
"""

LAYOUT = """
rows aten::reshape x [x@0*x@1,-1]
swapped aten::reshape x [x@3,x@2,x@1,x@0]
split_channels aten::reshape x [x@0,2,2,x@2*x@3]
_plain aten::clone x
view aten::view _plain [-1]
flat aten::flatten.using_ints x 1
wide aten::unsqueeze x -2
narrow aten::squeeze.dim wide 3
expanded aten::expand wide [-1,-1,-1,x@2,-1]
permuted aten::permute x [0,-1,1,2]
transposed aten::transpose.int x 1 -1
part aten::slice.Tensor x 3 1 x@3+-2
half aten::slice.Tensor x 2 x@2/2
strided aten::slice.Tensor x -1 none -1 2
row aten::select.int x 2 -1
last aten::select.int x 3 x@3+-1
picked aten::index_select x 1 #[3,0,0]
joined aten::cat {x,part} -1
_token aten::clone 0[x@0,1,x@2,x@3]
with_token aten::cat {x,_token} 1
stacked aten::stack {x,x} 1
chunk aten::chunk x 2 3
split aten::split.Tensor x 3 1
parts aten::split_with_sizes x [1,3] 1
padded aten::constant_pad_nd x [1,2,0,-1] 0.5
blocks aten::pixel_shuffle x 2
unblocked aten::pixel_unshuffle blocks 2
_best aten::argmax x 1 true
gathered aten::gather x 1 _best
one_hot aten::one_hot _best 5
by_area aten::div.Tensor x x@2*x@3
sizes aten::_shape_as_tensor x
"""

REDUCTIONS = """
_p aten::abs x
sum aten::sum.dim_IntList x [1,-1] true
total aten::sum.dim_IntList _p []
whole aten::sum _p
mean aten::mean.dim x [-2]
pooled aten::mean.dim x [2,3]
pooled_kept aten::mean.dim x [3,2] true
average aten::mean _p
amax aten::amax x [2,3]
amin aten::amin x [1] true
argmax aten::argmax x -1
argmin aten::argmin x
cumsum aten::cumsum x -2
softmax aten::softmax.int x 1
log_softmax aten::log_softmax.int x -1
top aten::topk x 3
bottom aten::topk x 2 1 false
_rows aten::reshape _p [x@0,-1,4]
_corner aten::slice.Tensor _rows 2 0 2
_size aten::slice.Tensor _rows 2 2 4
_far aten::add.Tensor _corner _size
_boxes aten::cat {_corner,_far} 2
kept toolkit::suppress _boxes _rows 0.4 0.2 9
"""

LAYERS = """
conv aten::convolution x ~[6,2,3,2] ~[6] [2,1] [1,2] [1,2] false [0,0] 2
up aten::convolution x ~[4,3,3,3] ~[6] [2,2] [1,0] [1,1] true [1,0] 2
conv2d aten::conv2d x ~[2,4,3,3] none 1 1
_v aten::stack {x,x,x} 2
conv3d aten::conv3d _v ~[2,4,2,3,3]
_last aten::permute x [0,2,3,1]
linear aten::linear _last ~[3,4] ~[3]
_rows aten::reshape _last [-1,4]
gemm aten::linear _rows ~[3,4]
mm aten::mm _rows ~[4,2]
_tokens aten::reshape _last [x@0,-1,4]
_keys aten::transpose.int _tokens 1 2
bmm aten::bmm _tokens _keys
matmul aten::matmul _last ~[4,5]
attended aten::scaled_dot_product_attention _last _last _last
biased aten::scaled_dot_product_attention _tokens _tokens _tokens bmm 0.0 false 0.3
_allowed aten::gt.Scalar bmm 3
masked aten::scaled_dot_product_attention _tokens _tokens _tokens _allowed
_best aten::argmax x 1
embedded aten::embedding ~[4,3] _best
batch aten::batch_norm x ~[4] ~[4] ~[4] ~[4] false 0.1 0.01 true
bare_batch aten::batch_norm x none none ~[4] ~[4] false 0.1 0.01 true
group aten::group_norm x 2 ~[4] ~[4] 0.1
bare_group aten::group_norm x 4
instance aten::instance_norm x ~[4] none none none true 0.1 0.01 false
layer aten::layer_norm _last [4] ~[4] ~[4]
bare_layer aten::layer_norm _last [4]
max aten::max_pool2d x 3 2 1
max_ceil aten::max_pool2d x [3,2] [2,3] [1,1] 1 true
max_dilated aten::max_pool2d x 2 3 0 2 true
max3d aten::max_pool3d _v 2
mean aten::avg_pool2d x 3 2 1
mean_ceil aten::avg_pool2d x 3 2 1 true true
mean_inside aten::avg_pool2d x [2,3] 2 [0,1] true false
mean_divided aten::avg_pool2d x 3 2 1 true true 2
mean3d aten::avg_pool3d _v 2
global aten::adaptive_avg_pool2d x 1
global3d aten::adaptive_avg_pool3d _v 1
"""

SAMPLING = """
doubled aten::upsample_bilinear2d x [x@2*2,x@3*3] false
aligned aten::upsample_bilinear2d x [x@2*2,x@3*2] true
back aten::upsample_bilinear2d doubled [x@2,x@3] false
fixed aten::upsample_bilinear2d x [1,17] false
by_scale aten::upsample_bilinear2d x [x@2*2,x@3*2] false 2.0 2.0
nearest aten::upsample_nearest2d x [x@2*2,x@3*3]
nearest_odd aten::upsample_nearest2d x [46,82]
_v aten::stack {x,x} 2
nearest3d aten::upsample_nearest3d _v [4,x@2*2,x@3*2]
trilinear aten::upsample_trilinear3d _v [3,5,x@3*2] false
_last aten::permute x [0,2,3,1]
_grid aten::slice.Tensor _last 3 0 2
sampled aten::grid_sampler x _grid 0 0 false
sampled_border aten::grid_sampler x _grid 1 1 true
sampled_mirror aten::grid_sampler x _grid 0 2 false
_small aten::upsample_bilinear2d x [5,6] false
_value aten::reshape _small [x@0,10,3,4]
_around aten::reshape _small [x@0,4,3,5,2]
_points aten::rsub.Scalar _around 0.5 0.4
_weights aten::select.int _around 4 1
deformed toolkit::deformable_attention _value _points _weights [2,3,1,4] [3,2]
"""

SHAPES = (1, 4, 7, 10), (3, 4, 14, 9), (2, 4, 12, 6)


class Operations(ExportTest):
    def scripted(self, script):
        recipe = {"model": {"lines": script.strip().splitlines()}}
        (self.folder / "script.yaml").write_text(json.dumps(recipe))
        weights = self.write_weights({"gain": np.float32([1.5])})
        return f"--plugin scripted --config script.yaml {weights}"

    def check(self, script):
        network = self.scripted(script)
        free = self.assert_raw_matches(network, *SHAPES)
        self.assertEqual(free.input_shape, ["batch", 4, "height", "width"])
        fixed = self.assert_raw_matches(f"{network} --set input_size=14,9", SHAPES[1])
        self.assertEqual(fixed.input_shape, ["batch", 4, 14, 9])

    def test_arithmetic(self):
        self.check(ARITHMETIC)

    def test_types_are_promoted_as_by_pytorch(self):
        self.check(TYPES)

    def test_layout(self):
        self.check(LAYOUT)

    def test_reductions(self):
        self.check(REDUCTIONS)

    def test_layers(self):
        self.check(LAYERS)

    def test_sampling(self):
        self.check(SAMPLING)

    def test_a_map_of_one_cell_in_small_pictures_grows_in_large_ones(self):
        script = "a aten::max_pool2d x 1 128\nb aten::upsample_bilinear2d x [a@2,a@3] false"
        self.assert_raw_matches(self.scripted(script), SHAPES[0], (1, 4, 300, 900))

    def test_these_cover_what_is_promised_and_what_the_manual_lists(self):
        scripts = ARITHMETIC + TYPES + LAYOUT + REDUCTIONS + LAYERS + SAMPLING
        tested = set(re.findall(r"\w+::[\w.]+", scripts))
        promises = (SOURCE / "core/abi/operations.txt").read_text()
        promised = set(re.findall(r"^\w+::[\w.]+", promises, re.MULTILINE))
        self.assertGreater(len(promised), 50)
        self.assertEqual(promised - tested, set())

        def bare(names):
            return {re.split(r"::|\.", name)[1] for name in names}

        manual = (SOURCE / "docs/export.md").read_text().split("## Operations")[1]
        listed = re.findall(r"`(\w+)`", manual.split("\n\n")[2])
        self.assertEqual(set(listed), bare(tested) - bare(promised))

    def test_what_has_no_conversion_is_named_unless_no_output_needs_it(self):
        for script, message in (
            ("a aten::cummax x 1\nb aten::roll x 1", "no ONNX form of aten::cummax, aten::roll"),
            ("a aten::adaptive_avg_pool2d x 3", "aten::adaptive_avg_pool2d to any size but 1"),
            ("a aten::div.Tensor_mode x 2 'trunc", "aten::div.Tensor_mode that rounds towards"),
            ("a aten::upsample_nearest2d x [9,9] 1.5 1.5", "by a scale that is no whole number"),
        ):
            error = self.error_of(f"export {self.scripted(script)} --out model.onnx")
            self.assertIn("cannot export model 'scripted': ", error)
            self.assertIn(message, error)
            self.assertFalse((self.folder / "model.onnx").exists())
        self.assert_raw_matches(self.scripted("_a aten::roll x 1\nb aten::relu x"), SHAPES[0])

    def test_a_graph_that_cannot_follow_the_batch_size_is_for_one_sample(self):
        network = self.scripted("a aten::add.Tensor x ~[x@0,1,1,1]")
        exported = self.assert_raw_matches(network, SHAPES[0])
        self.assertEqual(exported.input_shape, [1, 4, "height", "width"])
        self.assertIn("only batches of 1: in aten::add.Tensor, the numbers of a", self.said.stderr)
        self.assertEqual(self.export(f"{network} --batch-size 3").input_shape[0], 3)

    def test_a_graph_that_cannot_follow_the_size_asks_for_one(self):
        network = self.scripted("a aten::avg_pool2d x [x@2,x@3]")
        error = self.error_of(f"export {network} --out model.onnx")
        self.assertRegex(error, "aten::avg_pool2d, the argument 'kernel_size' .* --input-size")
        self.assert_raw_matches(f"{network} --set input_size=7,10", SHAPES[0])
