import pytest

from relevo.base.documents import encode
from relevo.base.errors import Invalid
from relevo.queues.user_schemas import DocumentSchema

DRAFTS = ["http://json-schema.org/draft-04/schema#", "https://json-schema.org/draft/2020-12/schema"]


def refusal(schema, document):
    with pytest.raises(Invalid) as refused:
        DocumentSchema(schema, "data").check(encode(document))
    return refused.value


@pytest.mark.parametrize("draft", DRAFTS)
@pytest.mark.parametrize("choice", ["anyOf", "oneOf"])
def test_a_refusal_gives_the_path_without_gathering_every_error(draft, choice):
    lines = {"type": "array", "items": {"required": ["sku"]}}
    properties = {
        "optional": {choice: [lines, {"type": "null"}]},
        "same": {"$ref": f"#/properties/optional/{choice}/0"},
    }
    schema = {"$schema": draft, "properties": properties}
    assert "`data.same[0]`" in refusal(schema, {"same": [{}] * 100}).detail
    problem = refusal(schema, {"optional": [{}] * 100})
    assert "`data.optional`" in problem.detail and choice in problem.detail
    assert [len(errors) for errors in problem.__context__.kind.context] == [1, 1]


def test_a_branch_still_counts_as_having_evaluated_its_properties():
    closed = {"anyOf": [{"properties": {"x": {}}}], "unevaluatedProperties": False}
    schema = {"properties": {"a": closed, "b": {"type": "string"}}}
    assert "`data.b`" in refusal(schema, {"a": {"x": 1}, "b": 1}).detail
