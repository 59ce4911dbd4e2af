import pytest

from tests.tables.support import codes, column_of, read, refusal

NUMBERS = {
    "plain": (["1", "2.5", "-3e2", "+4", ".5"], [1, 2.5, -300, 4, 0.5]),
    "zero and one": (["0", "1", "1"], [0, 1, 1]),
    "null words": (["1", "NA", "n/a", "null", "-", "?", " ", "#DIV/0!"], [1, *[None] * 7]),
    "decimal commas": (["1,5", "2", "1.234,5", "1.234"], [1.5, 2, 1234.5, 1234]),
    "thousands": (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
    "thousands alone": (["471", "1,352"], [471, 1352]),
    "other groups": (["1 234,5", "1\u00a0000", "2'500"], [1234.5, 1000, 2500]),
    "three decimals": (["1.234", "2.345"], [1.234, 2.345]),
    "currency": (["$1,200", "-$5", "$-6", "($7.50)", "8 €", "EUR 9"], [1200, -5, -6, -7.5, 8, 9]),
    "percent": (["12%", "0.5 %"], [12, 0.5]),
    "negatives": (["\u22121", "2-", "(3)"], [-1, -2, -3]),
    "infinite": (["1", "inf", "-Infinity", "1e39"], [1, None, None, None]),
    "one slip": (["1", "2", "3", "4", "about 5"], [1, 2, 3, 4, None]),
    "all missing": (["", None], [None, None]),
}
CATEGORIES = {
    "null words": (["NA", "None", "EU", "?"], ["NA", "None", "EU", None]),
    "leading zeros": (["007", "07", "7"], ["007", "07", "7"]),
    "long ids": (["9007199254740993", "9007199254740992", ""], [9007199254740993, 9007199254740992, None]),
    "long ids as numbers": ([9007199254740993, 9007199254740992, None], [9007199254740993, 9007199254740992, None]),
    "longer ids": ([10**25, 10**25 + 1], [str(10**25), str(10**25 + 1)]),
    "an open last level": (["1", "2", "3", "4", "5+"] * 9, ["1", "2", "3", "4", "5+"] * 9),
    "mixed case": (["spam", "Spam ", "SPAM", "ham", "spam"], ["spam", "spam", "spam", "ham", "spam"]),
    "genotypes": (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
    "one letter": (["F", "F"], ["F", "F"]),
    "versions": (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
    "times of day": (["18:00:00", "19:00:00"], ["18:00:00", "19:00:00"]),
    "accents": (["caf\u00e9", "cafe\u0301"], ["caf\u00e9", "caf\u00e9"]),
    "hard spaces": (["a b", "a\u00a0b"], ["a b", "a b"]),
    "nested": ([[1], {"a": 2}], ["[1]", '{"a": 2}']),
}
BOOLEANS = {
    "true and false": (["TRUE", "false", "True", "NA"], [True, False, True, None]),
    "yes and no": (["Yes", "No", "YES", "Yes"], ["Yes", "No", "Yes", "Yes"]),
    "letters": (["Y", "N"], ["Y", "N"]),
}
DATES = {
    "day first": (["25/03/2026", "04/03/2026"], ["2026-03-25", "2026-03-04"]),
    "month first": (["3/25/26", "3/4/26"], ["2026-03-25", "2026-03-04"]),
    "dots": (["04.03.2026"], ["2026-03-04"]),
    "either order": (["01/01/2025", "01/01/2026"], ["2025-01-01", "2026-01-01"]),
    "names": (["4 March 2026", "Mar 4th, 2026", "04-MAR-26", "2026/3/4", "04MAR2026"], ["2026-03-04"] * 5),
    "months": (["2026-03", "March 2026"], ["2026-03-01"] * 2),
    "one instant": (
        ["2026-03-04T14:00:00+01:00", "2026-03-04 15:00+0200", "20260304T130000", "Wed, 04 Mar 2026 13:00:00 GMT"],
        ["2026-03-04T13:00:00Z"] * 4,
    ),
    "clock": (["3/25/2026 12:30 AM", "3/25/2026 1:05:09 pm"], ["2026-03-25T00:30:00Z", "2026-03-25T13:05:09Z"]),
}
EXAMPLES = {"number": NUMBERS, "category": CATEGORIES, "boolean": BOOLEANS, "datetime": DATES}


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in EXAMPLES for name in EXAMPLES[kind]])
def test_cells_get_their_type_and_values(kind, name):
    cells, values = EXAMPLES[kind][name]

    assert repr(column_of(cells)[1]) == repr(values)
    assert column_of(cells)[0] == kind


@pytest.mark.parametrize(("last", "kind"), [("1.5", "number"), ("007", "category")])
def test_the_whole_column_decides(last, kind):
    table = read("n / " + "".join(f"{n}\n" for n in range(100_000)) + last)

    assert (table.columns[0].type, str(table.rows()[-1]["n"])) == (kind, last)


def test_a_stray_word_among_numbers_is_missing_and_named():
    table = read("n / " + "".join(f"{n}\n" for n in range(999)) + "tbd")

    assert (table.columns[0].type, table.columns[0].read_cell("TBD")) == ("number", None)
    assert "'tbd' (first in row 999)" in table.notices[0].message


def test_only_free_text_is_text():
    assert column_of([f"the {n}th thing to say" for n in range(30)])[0] == "text"
    assert column_of([f"CUST-{n}" for n in range(30)])[0] == "category"
    assert column_of(["No phone service", "Two year contract"] * 30)[0] == "category"


def test_a_date_in_either_order_asks_for_the_format():
    error = refusal("day,n / 04/03/2026,1 / 05/03/2026,2")

    assert (error.code, error.faults[0].column, error.faults[0].field) == ("ambiguous_date", "day", "date_format")
    assert column_of(["04/03/2026"], date_format="%m/%d/%Y")[1] == ["2026-04-03"]
    assert column_of(["04/03/2026 10:00"], date_format="%d/%m/%Y")[1] == ["2026-03-04T10:00:00Z"]
    assert column_of([20260304], date_format="%Y%m%d") == ("datetime", ["2026-03-04"])


def test_one_column_settles_another():
    assert read("a;b / 1,5;1.234").rows() == [{"a": 1.5, "b": 1234}]
    assert read("a;b / 1.5;1.234").rows() == [{"a": 1.5, "b": 1.234}]
    assert read("a,b / 25/03/2026,04/03/2026").rows() == [{"a": "2026-03-25", "b": "2026-03-04"}]


def test_a_mark_that_could_be_either_asks_for_the_decimal():
    assert refusal("a;b / x;1,234").faults[0].field == "decimal"
    assert read("a;b / x;1,234", decimal=",").rows() == [{"a": "x", "b": 1.234}]
    assert codes(read('a,b / x,"1,234"')) == ["thousands_comma"]


def test_types_can_be_overridden():
    assert column_of(["007", "8"], types={"c": "number"}) == ("number", [7, 8])
    assert column_of(["1", "2.0", "2.50"], types={"c": "category"}) == ("category", [1, 2, 2.5])
    assert column_of(["1.1", "1.10"], types={"c": "category"}) == ("category", ["1.1", "1.10"])
    assert column_of(["Bill", "bill"], types={"c": "category"}) == ("category", ["Bill", "bill"])
    assert column_of(["0", "1"], types={"c": "boolean"}) == ("boolean", [False, True])
    assert column_of(["a", "b"], types={"c": "text"}) == ("text", ["a", "b"])


@pytest.mark.parametrize("kind", ["number", "boolean", "datetime"])
def test_a_type_that_the_cells_do_not_have_is_refused(kind):
    error = refusal("plan,n / gold,1 / basic,2", types={"plan": kind})

    assert (error.code, error.faults[0].row, error.faults[0].column) == ("bad_cell", 0, "plan")


def test_an_unnamed_first_column_is_an_index():
    assert [column.is_index for column in read(",x / 0,5 / 1,6").columns] == [True, False]


def test_a_bare_number_among_percentages_is_one_too_unless_it_may_be_a_share():
    assert column_of(["5%", "7", "12.5%", "0"]) == ("number", [5, 7, 12.5, 0])
    assert refusal("rate,y / 5%,a / 0.07,b / 12%,a").code == "ambiguous_percent"
