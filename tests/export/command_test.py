"""What toolkit-export says, refuses and leaves alone."""

from harness import ExportTest, noise


class Command(ExportTest):
    def setUp(self):
        super().setUp()
        weights = self.write_weights({"conv.weight": noise(2, 2, 1, 1)})
        self.network = f"--plugin quirks {weights}"

    def test_it_lists_the_shapes_and_creates_the_folder(self):
        said = self.command(f"export {self.network} --input-size 8,6 --out a/b/m.onnx").stdout
        self.assertEqual(
            said.splitlines(),
            ["Wrote a/b/m.onnx", "  input  image [batch, 2, 8, 6]", "  output y [batch, 2, 8, 6]"],
        )
        self.assertEqual([path.name for path in (self.folder / "a/b").iterdir()], ["m.onnx"])

    def test_an_own_operation_is_exported_if_it_is_made_of_others(self):
        self.assert_raw_matches(f"{self.network} --set model.quirk=composite", (2, 2, 5, 3))

    def test_a_constant_output_and_a_division_by_the_batch_size(self):
        for quirk in ("constant", "by_batch"):
            network = f"{self.network} --set model.quirk={quirk}"
            self.assert_raw_matches(network, (1, 2, 5, 3), (7, 2, 4, 4))

    def test_a_codec_without_a_graph_is_left_out_with_a_warning(self):
        exported = self.export(f"{self.network} --set codec.use=graphless")
        self.assertIn("codec 'graphless' cannot be part of a graph", self.said.stderr)
        self.assertEqual(list(exported.shapes), ["y"])
        self.assertFalse(exported.metadata["decoded"])

    def test_a_refusal_says_why_and_keeps_the_earlier_file(self):
        (self.folder / "m.onnx").write_text("earlier")
        for quirk, reason in (
            ("raw", "in its own operation 'raw_double', it reads numbers"),
            ("dropout", "aten::dropout draws random numbers"),
            ("rare", "there is no ONNX form of aten::cummax"),
            ("by_column", "export it for one size, with --input-size"),
        ):
            error = self.error_of(f"export {self.network} --set model.quirk={quirk} --out m.onnx")
            self.assertIn(reason, error)
        self.assertEqual((self.folder / "m.onnx").read_text(), "earlier")

    def test_the_weights_are_never_overwritten(self):
        weights = (self.folder / "w.safetensors").read_bytes()
        (self.folder / "w.onnx").write_bytes(weights)
        self.assertIn("end in .onnx", self.error_of(f"export {self.network} --out w.safetensors"))
        error = self.error_of("export --plugin quirks --weights w.onnx --out ./w.onnx")
        self.assertIn("these are the weights", error)
        for name in ("w.safetensors", "w.onnx"):
            self.assertEqual((self.folder / name).read_bytes(), weights)

    def test_bad_usage_is_named(self):
        (self.folder / "d.onnx").mkdir()
        for flags, message in (
            ("", "--out FILE.onnx"),
            ("--out d.onnx", "is a folder"),
            ("--out w.safetensors/m.onnx", "w.safetensors"),
            ("--out m.onnx stray", "stray"),
            ("--out m.onnx --batch-size 0", "--batch-size"),
            ("--out m.onnx --input-size 4,4,4,4", "input_size must be one size"),
            ("--out m.onnx --raw --classes a", "does not go with --raw"),
            ("--out m.onnx --raw --resize", "does not go with --raw"),
            ("--out m.onnx --no-nms --score-threshold 0.5", "does not go with --no-nms"),
            ("--out m.onnx --no-nms", "--no-nms is for detectors"),
            ("--out m.onnx --resize --input-size 8", "no transform that resizes"),
            ("--out m.onnx --precision bf16", "must be fp32, fp16 or int8, not 'bf16'"),
            ("--out m.onnx --precision int8", "toolkit-eval"),
            ("--out m.onnx --score-threshold 0.5", "has no such filter"),
        ):
            self.assertIn(message, self.error_of(f"export {self.network} {flags}"))
        self.assertIn("absent", self.error_of("export --checkpoint absent --out m.onnx"))
        no_image = self.train("--plugin tiny")
        self.assertIn("must be an image", self.error_of(f"export {no_image} --out m.onnx"))
