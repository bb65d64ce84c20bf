"""What the command prints is what the schemas say, and no more."""

import json

import pytest
from conftest import ROOT
from jsonschema import Draft202012Validator

SCHEMAS = {
    path.name.split(".")[0]: json.loads(path.read_text())
    for path in (ROOT / "schemas").glob("*.json")
}
MACHINES = [
    "laptop.json",
    "zen5.json",
    *(f"fleet/{path.name}" for path in (ROOT / "tests/data/users").iterdir()),
]
RACE = "race model.onnx model_int8.onnx --rounds 1 --"

CASES = {
    "profile": ["list --no-cache", "bench", *(f"list --profile {machine}" for machine in MACHINES)],
    "workload": [
        "inspect model.onnx",
        "inspect model_int8.onnx",
        "inspect @llama3-8b --weights q4_k_m",
        "inspect @bert-base --train",
        "inspect @llama3-8b --lora 8 --weights nf4 --gradient-checkpointing",
        "inspect @mobilenet-v2",
    ],
    "ranking": [
        "select model.onnx",
        "select model.onnx --cached-only",
        *(f"select model.onnx --runtime all --profile {machine}" for machine in MACHINES),
        "select @llama3-8b --runtime llama.cpp --profile laptop.json",
        "select @resnet50 --train --runtime pytorch --profile laptop.json",
        "select @resnet50 --profile fleet --profile routeless.json --profile x --max-latency 9ms",
        "select @resnet50 --profile laptop.json --max-memory 1kB",
        f"{RACE} echo latency_ms=2",
        f"{RACE} false",
    ],
    "diagnosis": ["doctor", *(f"doctor --runtime all --profile {machine}" for machine in MACHINES)],
    "error": [
        "select absent.onnx",
        "select --batch",
        "select @resnet50 --profile laptop.json --max-memory 1kB",
    ],
}


def closed(schema):
    """Without the room that the published one leaves for later releases."""
    if not isinstance(schema, dict):
        return [closed(item) for item in schema] if isinstance(schema, list) else schema
    result = {key: closed(value) for key, value in schema.items()}
    if "properties" in schema:
        result["additionalProperties"] = False
    if "examples" in schema:
        result["enum"] = schema["examples"] + [None] * ("null" in schema["type"])
    return result


def members(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    yield from [value] if isinstance(value, dict) else []
    for item in inner:
        yield from members(item)


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_output_fits_its_schema(desk, name):
    (desk.folder / "routeless.json").write_text('{"schema": 1, "devices": []}')
    schema = SCHEMAS[name]
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema if name == "error" else closed(schema))
    for arguments in CASES[name]:
        output = desk.json(arguments)
        assert [
            f"{error.json_path}: {error.message[:300]}" for error in validator.iter_errors(output)
        ] == [], arguments
        assert not validator.is_valid({**output, "schema": 2})


@pytest.mark.parametrize("machine", MACHINES)
def test_written_profiles_fit_too(desk, machine):
    Draft202012Validator(SCHEMAS["profile"]).validate(
        json.loads((desk.folder / machine).read_text())
    )


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_docs_name_every_field(name):
    docs = (ROOT / "man/accel-probe.5").read_text()
    fields = {field for member in members(SCHEMAS[name]) for field in member.get("properties", ())}
    assert {field for field in fields if rf"\fB{field}\fR" not in docs} == set()
