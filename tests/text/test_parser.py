"""Text as people and Relay write it, and text that is wrong."""

import base64
import json
import struct
from pathlib import Path

import numpy as np
import pytest

from tvmlite import IRModule, relay
from tvmlite.driver._lower import lower_main
from tvmlite.errors import FormatError, InputError, ParseError, TypeCheckError, UnsupportedError
from tvmlite.frontend._relay_text._types import MAX_NESTING
from tvmlite.ir import assert_structural_equal
from tvmlite.parser import fromtext, parse, parse_expr

SAMPLE = Path(__file__).with_name("sample_0_0_5.relay").read_text()
a, b, c = (relay.var(name) for name in "abc")
item = relay.TupleGetItem


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("%a - %b - %c", (a - b) - c),
        ("%a + %b * %c / %a", a + b * c / a),
        ("(%a + %b) * -%c", (a + b) * -c),
        ("%a < %b + %c == %b >= %c", relay.equal(a < b + c, b >= c)),
        ("%a -1f", a - relay.const(1.0)),
        ("--2 != 1.5", relay.not_equal(-relay.const(-2), relay.const(1.5))),
        ("%a.0.1 + (%b,).0.12", item(item(a, 0), 1) + item(item(relay.Tuple([b]), 0), 12)),
        ("/* one /* two */ */ %a // three", a),
        (
            "if (%a) { %b } else if (true) { %c } else { %a }",
            relay.If(a, b, relay.If(relay.const(True), c, a)),
        ),
        ("nn.softmax(%a, axis=-1)", relay.nn.softmax(a)),
        ("nn.pad(%a, 2f, pad_width=[[1, 1]])", relay.nn.pad(a, [[1, 1]], 2.0)),
        ('nn.dense(%a, %b, units=None, out_dtype="")', relay.nn.dense(a, b)),
    ],
)
def test_forms(text, expected):
    parsed = parse_expr(f"fn (%a, %b, %c) {{ {text}\n}}")
    assert_structural_equal(parsed, relay.Function([a, b, c], expected))


def test_scopes():
    text = "let %x = 1; let %y = (let %x = %x + 10; %x); %0 = %x; %x * 100 + %y"
    assert relay.create_executor("debug", parse(text)).evaluate()().numpy() == 111


def test_relay_0_0_4_with_dotted_names():
    mod = fromtext("""v0.0.4
    fn (%data: Tensor[(1i64, 4), float32], %fc1.weight, %layer.0: (float32, float32)) {
      %0 = nn.dense(%data, %fc1.weight, units=3) /* ty=Tensor[(1, 3), float32] span=from_string:3:5 */;
      %0 * %layer.0.1
    }
    // meta data omitted. you can use show_meta_data=True to include meta data""")
    assert [param.name_hint for param in mod["main"].params] == ["data", "fc1.weight", "layer.0"]
    assert mod["main"].params[1].checked_type == relay.TensorType([3, 4])


def test_relay_metadata():
    value = np.arange(6, dtype="<f4").reshape(2, 3)
    blob = struct.pack("<QQiiiBBHqqq", 0xDD5E40F096B4A13F, 0, 1, 0, 2, 2, 32, 1, 2, 3, 24) + value.tobytes()
    nodes = [{}, {"keys": ["relay.Constant"], "data": [2]}, {"data": [3]}, {"attrs": {"data": "0"}}]
    table = {"root": 1, "nodes": nodes, "b64ndarrays": [base64.b64encode(blob).decode()]}
    parsed = parse_expr(f"meta[relay.Constant][0]\n#[metadata]\n{json.dumps(table)}")
    assert_structural_equal(parsed, relay.const(value))


def test_functions_and_constants_from_outside():
    start = parse("def @twice(%x: float32) { %x + %x }")
    mod = parse("@twice(meta[relay.Constant][0])", "t", start, {"relay.Constant": [relay.const(2.0)]})
    assert relay.create_executor("debug", mod).evaluate()().numpy() == 4
    assert "main" not in start


def test_an_error_has_a_line_a_column_and_a_caret():
    with pytest.raises(ParseError) as caught:
        parse("def @main(%x: float32) {\r\n\texp(%x %x)\r\n}", "f.relay")
    assert str(caught.value).split("\n") == [
        "f.relay, line 2, column 9: expected ',' or ')', found '%x'",
        "   exp(%x %x)",
        "          ^",
    ]


@pytest.mark.parametrize(
    ("text", "kind", "words"),
    [
        ("", ParseError, "expected an expression"),
        ("def @main() { 1", ParseError, "found the end of the text"),
        ("1 /* 2", ParseError, "never closed"),
        ("expp(1f)", ParseError, "Did you mean 'exp'"),
        ("exp(1f, axis=1)", ParseError, "no attribute 'axis'"),
        ("sum(1f, axis=1, axis=1)", ParseError, "given twice"),
        ("(let %value = 1; %value) + %value", ParseError, "%value is not defined"),
        ("{ let %v = 1; %0 = -%v; %0 } + %0", ParseError, "column 32: %0 uses %v, whose let has ended"),
        ("fn (%x, %x) { 1 }", ParseError, "two parameters"),
        ("def @f() { 1 } def @f() { 2 }", ParseError, "defined twice"),
        ("def @f() { %0 = 1; %0 } def @g() { %0 }", ParseError, "%0 is not defined"),
        ("def @main() { @mian() }", ParseError, "Did you mean 'main'"),
        ("def @main() { 1 } 2", ParseError, "expected 'def'"),
        ("3000000000", ParseError, "does not fit in int32"),
        ("-1u8", ParseError, "does not fit in uint8"),
        ("1e39f", ParseError, "does not fit in float32"),
        ("1e999f64", ParseError, "does not fit in float64"),
        ("1.5i64", ParseError, "must be whole"),
        ("9" * 5000, ParseError, "not a number"),
        ('free_var %"\\q"; 1', ParseError, "backslash"),
        ("free_var %x: Tensor[(-1), float32]; %x", ParseError, "whole number from 0"),
        (f"free_var %x: Tensor[({'floordiv(a + b + c, 1)*' * 40}1), bool]; %x", ParseError, "at most 256"),
        ("free_var %x: float8; %x", UnsupportedError, "not supported"),
        ("type List { Nil }", UnsupportedError, "algebraic"),
        ("meta[relay.Constant][0]", ParseError, "show_meta_data=True"),
        (SAMPLE.replace("0.0.5", "0.1.0"), FormatError, "upgrade"),
        (SAMPLE.replace('"version": 1', '"version": 2'), FormatError, "upgrade"),
        (SAMPLE[:-20], FormatError, "damaged"),
        (SAMPLE.replace("[2, 2]", "[2, 3]"), FormatError, "16 bytes are not"),
        ("1 #[metadata] " + "[" * 100_000, FormatError, "damaged"),
        ("let %x = 1f;\n%x + 1", TypeCheckError, "line 2, column 4: cannot apply add"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_errors(text, kind, words):
    with pytest.raises(kind, match=r"line \d+, column \d+(?s:.*)\^$") as caught:
        parse(text)
    assert words in str(caught.value)


def test_a_temporary_outlives_a_let_that_it_does_not_use():
    mod = parse("{ let %v = 1; %0 = -2; %0 + %v } + %0")
    assert relay.create_executor("debug", mod).evaluate()().numpy() == -3


def test_only_text_is_parsed():
    with pytest.raises(InputError, match="read the file first"):
        parse(Path("model.relay"))


def test_loop_functions_are_for_reading_only():
    mod = relay.transform.FuseOps()(IRModule.from_expr(relay.exp(relay.var("x", shape=(2,)))))
    with pytest.raises(UnsupportedError, match="for reading only"):
        parse(lower_main(mod["main"]).astext())


@pytest.mark.parametrize(
    ("opening", "closing"), [("(", ")"), ("abs(", ")"), ("{", "}"), ("if (True) { 1 } else {", "}")]
)
def test_expressions_nest_deeper_than_pythons_stack(opening, closing):
    mod = parse(opening * 1100 + "1" + closing * 1100)
    assert relay.create_executor("debug", mod).evaluate()().numpy() == 1


@pytest.mark.parametrize(
    ("start", "opening", "middle", "closing", "end"),
    [
        ("fn (a=", "[", "1", "]", ") { 1 }"),
        ("fn (%x: ", "fn () -> ", "bool", "", ") { 1 }"),
        ("fn (a=size(", "min(n, ", "m", ")", ")) { 1 }"),
    ],
)
def test_the_nesting_of_types_and_attributes_has_a_limit(start, opening, middle, closing, end):
    def nested(depth):
        return start + opening * depth + middle + closing * depth + end

    assert parse_expr(nested(MAX_NESTING - 21)).astext()
    with pytest.raises(ParseError, match=f"nest more than {MAX_NESTING} deep"):
        parse_expr(nested(2000))
