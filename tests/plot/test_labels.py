import pytest

from whyframe.plot.labels import MINUS, amounts, number, quantity


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (54.0, "54"),
        (2013.0, "2013"),
        (9999.7, "10000"),
        (15024.0, "15,024"),
        (0.123456, "0.1235"),
        (-0.0, "0"),
        (-2.5, f"{MINUS}2.5"),
        (1e-9, "1e-09"),
        (float("inf"), "inf"),
    ],
)
def test_numbers_read_as_typed(value, text):
    assert number(value) == text


def test_amounts_share_their_decimals_and_zero_has_no_sign():
    assert amounts([1.234, -0.5, -0.001], signed=True) == ["+1.23", f"{MINUS}0.50", "0.00"]
    assert amounts([123456.7, 12]) == ["123,457", "12"]
    assert amounts([2e-9, 0]) == ["2e-09", "0"]


@pytest.mark.parametrize(
    ("scale", "output", "text"),
    [
        ("prediction", "prediction", "prediction"),
        ("log", "prediction", "log prediction"),
        ("probability", "1", "probability of class 1"),
        ("prediction", "price", "prediction of price"),
    ],
)
def test_quantities_name_the_scale_and_output(scale, output, text):
    assert quantity(scale, output) == text
