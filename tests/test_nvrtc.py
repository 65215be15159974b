"""Generated kernels compile for the GPU. NVRTC needs no device, so this runs anywhere."""

import warnings

import pytest
from casefile import all_cases

from graphreplay.codegen.generate import generate
from graphreplay.plan.query import Launch, steps_of

pytest.importorskip("cuda.bindings", reason="NVRTC is not installed")

CASES = [case for case in all_cases() if case.parameter_sets]
FORMS = [(False, False), (True, False), (False, True), (True, True)]


@pytest.mark.parametrize("number", range(len(CASES)), ids=[case.name for case in CASES])
def test_a_case_compiles_for_the_gpu(number):
    from graphreplay.capture import nvrtc

    case, (batched, chunked) = CASES[number], FORMS[number % len(FORMS)]
    prepared = case.build("cpu").prepare(case.text)
    with warnings.catch_warnings(action="ignore"):
        query = prepared._plan(prepared._types(prepared._values(case.parameter_sets[0])))
    launch = next(step for step in steps_of(query.route) if isinstance(step, Launch))
    program = generate(launch.plan, launch.parameter_types, batched, chunked)

    images = nvrtc.cubins(program, "sm_90")

    assert sorted(name for names in images for name in names) == sorted(program.kernels)
    for names, image in images.items():
        assert image.startswith(b"\x7fELF")
        assert all(name.encode() in image for name in names)
