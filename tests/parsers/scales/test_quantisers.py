"""Transformer Engine's statistics, ModelOpt's summaries, and the scales in checkpoints."""

import struct

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.parsers.hangs.writers import findings, table
from tests.parsers.tensors.writers import with_header

EXAMPLES = settings(deadline=None, max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
AMAX = st.floats(2**-10, 2**14, width=32)


def checkpoint(scalars, weights=()):
    """`weights` are the names and dtypes of tensors of one byte."""
    header, values = {}, b""
    tensors = [(name, "F32", [], struct.pack("<f", value)) for name, value in scalars.items()]
    for name, dtype, shape, data in [*tensors, *((name, dtype, [1, 1], b"8") for name, dtype in weights)]:
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [len(values), len(values) + len(data)]}
        values += data
    return with_header(header, values)


def summary(amax_of):
    return "".join(
        f"{name}.input_quantizer  TensorQuantizer((4, 3) bit fake amax={amax} quant)\n"
        for name, amax in amax_of.items()
    )


def statistics(name, values):
    return "".join(
        f"10:00 - INFO - {name} \t iteration={10 * n:06} \t value={value:.4f}\n" for n, value in enumerate(values)
    )


@EXAMPLES
@given(AMAX, st.sampled_from(["fp8", "modelopt", "compressed-tensors"]))
def test_each_writers_scale_gives_the_same_amax(write, amax, writer):
    data = {
        "fp8": checkpoint({"l.input_scale": amax / 448}, [("l.weight", "F8_E4M3")]),
        "modelopt": checkpoint({"l.input_scale": amax / 2688, "l.weight_scale_2": amax / 2688}, [("l.weight", "U8")]),
        "compressed-tensors": checkpoint({"l.input_global_scale": 2688 / amax}),
    }[writer]
    rows = table(write(data, "model.safetensors"), "scales.quantisers")
    assert rows["amax"].tolist() == pytest.approx([amax] * len(rows), rel=1e-6)
    assert set(rows["format"]) == {"fp8_e4m3" if writer == "fp8" else "nvfp4"}


def test_an_input_scale_alone_has_no_amax_unless_the_configuration_names_the_format(write):
    path = write(checkpoint({"l.input_scale": 0.5}), "model.safetensors")
    assert table(path, "scales.quantisers")["amax"].isna().all()
    write('{"quantization": {"quant_algo": "FP8"}}', "hf_quant_config.json")
    assert table(path, "scales.quantisers")["amax"].tolist() == [224]


@EXAMPLES
@given(
    AMAX, st.sampled_from(["{:.2e}", "{:.4f}", "[0.0001, {:.4f}](576)", "{:.2e}(const)", "{:.2e} pre_quant_scale=9.0"])
)
def test_a_summarys_amax_in_each_spelling(write, amax, spelling):
    folder = write(summary({"a.b": spelling.format(amax)}), "model/.quant_summary.txt").parent
    row = table(folder, "scales.quantisers").iloc[0]
    assert [row["layer"], row["role"], row["enabled"]] == ["a.b", "input", True]
    assert row["amax"] == pytest.approx(amax, rel=0.006, abs=1e-4)


@EXAMPLES
@given(
    st.sampled_from(["a.fc1", "a_output_proj", "x_weight_y.0"]),
    st.sampled_from(["activation", "gradient", "wgrad"]),
    st.sampled_from(["l1_norm", "mxfp8_underflows%_columnwise"]),
    st.lists(st.integers(-999, 999).map(lambda number: number / 8), min_size=1, max_size=9),
)
def test_a_statistics_name_is_split_at_its_last_tensor(write, layer, tensor, statistic, values):
    rows = table(write(statistics(f"{layer}_{tensor}_{statistic}", values)), "scales.statistics")
    assert rows.iloc[0, 1:].tolist() == [layer, tensor, statistic, len(values), values[0], values[-1], max(values)]


@pytest.mark.parametrize(
    ("values", "severities"), [([60, 1, 1, 1], []), ([0, 1, 9, 1], ["info"]), ([0, 1, 1, 2, 5, 9, 12], ["warning"])]
)
def test_underflow_leaves_out_the_first_iteration_and_warns_of_a_rise(write, values, severities):
    assert findings(write(statistics("a_gradient_underflows%", values)))["severity"].tolist() == severities


def test_layers_with_one_input_are_one_outlier(write):
    amax_of = {f"l.{n}.o_proj": 2 for n in range(9)} | {f"l.3.attn.{name}_proj": 900 for name in "qkv"}
    found = findings(write(summary(amax_of | {"l.dead": "0.0000", "l.live": "dynamic"})))
    assert sorted(zip(found["rule"], found["subject"], strict=True)) == [
        ("bad_scale", "l.dead"),
        ("outlier_layer", "l.3.attn.q_proj"),
    ]


def test_the_checkpoint_beside_a_log_shows_how_often_its_scale_clips(write):
    lines = [f"fp8_e4m3\tdynamic\tblocks.0.fc\t{amax / 448:f}\t{amax}\t(1, 8)\n" for amax in (90, 95, 99, 120)]
    folder = write("".join(lines), "job/scales.txt").parent
    weight = [("model.blocks.0.fc.weight", "F8_E4M3")]
    write(checkpoint({"model.blocks.0.fc.input_scale": 100 / 448}, weight), "job/model.safetensors")
    write(checkpoint({"model.blocks.0.fc.input_scale": 1.0}, weight), "job/old/model.safetensors")
    row = table(folder, "scales.calibration").iloc[0]
    assert [row["provided_scale"], row["provided_clip_frac"]] == pytest.approx([100 / 448, 0.25])
    assert findings(folder)["rule"].tolist() == ["scale_overflow"]


def test_real_statistics(samples):
    path = samples / "scales/transformer_engine/esm2.log"
    rows = table(path, "scales.statistics")
    underflows = rows[rows["statistic"] == "underflows%"]
    assert [rows["count"].sum(), len(rows), rows["layer"].nunique()] == [1800, 72, 6]
    assert [underflows["count"].sum(), underflows["max"].max()] == [450, 21.4681]
    assert (
        "layers.5.self_attention.layernorm_qkv's gradient underflows by up to 16.2%, at iteration 110"
        in findings(path)["message"].iloc[0]
    )


@pytest.mark.parametrize(
    ("path", "rows", "disabled", "inputs", "highest"),
    [
        ("modelopt/fp8/quant_summary.txt", 756, 336, 210, [3290, 2590, 523]),
        ("modelopt/nvfp4/quant_summary.txt", 106, 50, 28, [74.6]),
        ("modelopt/int8_smoothquant/quant_summary.txt", 106, 50, 28, [1]),
        ("modelopt/fp8/scales.safetensors", 420, 0, 210, [7.334929 * 448]),
        ("modelopt/nvfp4/scales.safetensors", 56, 0, 28, [0.027746 * 2688]),
        ("llm_compressor/nvfp4_scales.safetensors", 56, 0, 28, [74.58]),
    ],
)
def test_real_quantisers(samples, path, rows, disabled, inputs, highest):
    frame = table(samples / "scales" / path, "scales.quantisers")
    amax = frame.loc[frame["role"] == "input", "amax"]
    assert [len(frame), (~frame["enabled"]).sum(), amax.count()] == [rows, disabled, inputs]
    assert amax.nlargest(len(highest)).tolist() == pytest.approx(highest, rel=1e-4)
