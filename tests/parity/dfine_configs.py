"""transformers' configurations of D-FINE, as its conversion script makes them."""

from transformers import DFineConfig, HGNetV2Config

# The stem's, the middle and the last channels; blocks; layers in a block; the learnt affine.
B0 = [16, 16], [16, 32, 64, 128], [64, 256, 512, 1024], [1, 1, 2, 1], 3, True
B2 = [24, 32], [32, 64, 128, 256], [96, 384, 768, 1536], [1, 1, 3, 1], 4, True
B4 = [32, 48], [48, 96, 192, 384], [128, 512, 1024, 2048], [1, 1, 3, 1], 6, False
B5 = [32, 64], [64, 128, 256, 512], [128, 512, 1024, 2048], [1, 2, 5, 2], 6, False

# The trunk; the encoder's width, hidden width, expansion and depth; the decoder's width, hidden
# width, layers and points. The last is for tests, and has all that any published size has.
SIZES = {
    "nano": (B0, (128, 512, 0.34, 0.5), (128, 512, 3, [6, 6])),
    "small": (B0, (256, 1024, 0.5, 0.34), (256, 1024, 3, [3, 6, 3])),
    "medium": (B2, (256, 1024, 1.0, 0.67), (256, 1024, 4, [3, 6, 3])),
    "large": (B4, (256, 1024, 1.0, 1.0), (256, 1024, 6, [3, 6, 3])),
    "xlarge": (B5, (384, 2048, 1.0, 1.0), (256, 1024, 6, [3, 6, 3])),
    "tiny": (
        ([8, 8], [4, 6, 8, 10], [16, 20, 24, 32], [1, 1, 2, 1], 2, True),
        (24, 20, 0.6, 0.34),
        (32, 28, 3, [2, 3, 1]),
    ),
}
PUBLISHED_PARAMETERS = {
    "nano": 3_770_421,
    "small": 10_309_605,
    "medium": 19_563_368,
    "large": 31_244_152,
    "xlarge": 62_621_560,
}


def dfine_config(size, **more):
    trunk, encoder, decoder = SIZES[size]
    stem, middle, out, blocks, layers, affine = trunk
    levels = len(decoder[3])
    backbone = HGNetV2Config(
        stem_channels=[3, *stem],
        stage_in_channels=[stem[1], *out[:3]],
        stage_mid_channels=middle,
        stage_out_channels=out,
        hidden_sizes=out,
        stage_num_blocks=blocks,
        stage_numb_of_layers=[layers] * 4,
        use_learnable_affine_block=affine,
        out_indices=[1, 2, 3, 4][-levels:],
    )
    encoder_keys = "encoder_hidden_dim", "encoder_ffn_dim", "hidden_expansion", "depth_mult"
    decoder_keys = "d_model", "decoder_ffn_dim", "decoder_layers", "decoder_n_points"
    return DFineConfig(
        backbone_config=backbone,
        encoder_in_channels=out[-levels:],
        feat_strides=[4, 8, 16, 32][-levels:],
        encode_proj_layers=[levels - 1],
        decoder_in_channels=[encoder[0]] * levels,
        num_feature_levels=levels,
        **dict(zip(encoder_keys + decoder_keys, encoder + decoder, strict=True)),
        **more,
    )
