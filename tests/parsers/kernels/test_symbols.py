import pytest

from parsers.core.model.symbols import short_names

TUNED = "Cijk_Ailk_Bljk_BBS_BH_MT32x32x64_MI16x16x16x1_SN_1LDSB0_APM1_ABV0_ACED0_{}_WG32_8_1"


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("ncclDevKernel_AllGather_RING_LL(ncclDevKernelArgsStorage<4096ul>)", "AllGather_RING_LL"),
        ("void (anonymous namespace)::softmax<float, (bool)1>(float*)", "softmax"),
        (
            "std::enable_if<((8)>(0))&&x<y>::exists, void>::type vllm::rms_norm_kernel<half, 8>(half*)",
            "rms_norm_kernel",
        ),
        ("std::enable_if<!(false), void>::type internal::gemvx::kernel<int>(Params<float>)", "kernel"),
        ("void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_64x64>(Params)", "cutlass_80_tensorop_s1688gemm_64x64"),
        ("_ZN2ck6device11kernel_gemmINS_8GridwiseILi256EEEEEvT_", "kernel_gemm"),
        ("_Z9vectorAddPKfS0_Pfi", "vectorAdd"),
        ("Memcpy HtoD (Pinned -> Device)", "Memcpy HtoD (Pinned -> Device)"),
        ("time per step (ms) worker=0", "time per step (ms) worker=0"),
        ("(odd)", "(odd)"),
    ],
)
def test_a_name_alone_is_its_function(name, short):
    assert short_names([name]) == {name: short}


def test_alike_names_keep_what_tells_them_apart():
    names = [f"void at::native::elementwise<4, at::native::{op}<float>>(int)" for op in ("Add", "Fill")]
    assert list(short_names([*names, TUNED.format("GSU1"), TUNED.format("GSU4")]).values()) == [
        "elementwise<Add>",
        "elementwise<Fill>",
        "Cijk_Ailk_Bljk_BBS_BH_MT32x32x64_MI16x16x16x1…<GSU1>",
        "Cijk_Ailk_Bljk_BBS_BH_MT32x32x64_MI16x16x16x1…<GSU4>",
    ]


def test_short_names_are_always_distinct():
    assert len(set(short_names(["f<1, 2>()", "f<2, 1>()", "a::f()", "b::f()"]).values())) == 4
