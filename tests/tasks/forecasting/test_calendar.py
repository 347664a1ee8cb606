import numpy as np
import pandas as pd
import pytest

from qrecall.tasks.forecasting.times.calendar import continued, on_grid

TABLE = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=40), "sales": np.arange(40.0)})
NEWEST_FIRST = TABLE[::-1].reset_index(drop=True)


def values(series):
    return on_grid(series.to_frame()).iloc[:, 0].to_numpy()


@pytest.mark.parametrize(
    "table", [TABLE, NEWEST_FIRST, TABLE.sample(frac=1, random_state=0, ignore_index=True)]
)
def test_a_table_sorted_by_date_keeps_its_order(table):
    found = on_grid(table.sort_values("date")[["sales"]])
    assert found.sales.tolist() == list(range(40))
    assert list(continued(found.index, 2)) == [40, 41]


@pytest.mark.parametrize("table", [TABLE, NEWEST_FIRST])
def test_dropped_rows_are_gaps(table):
    holed = table.sort_values("date").sales.replace([7, 8], np.nan)
    np.testing.assert_array_equal(values(holed.dropna()), holed)


def test_one_of_several_interleaved_series_has_no_gaps():
    assert values(TABLE.sales[1::3]).tolist() == list(range(1, 40, 3))


@pytest.mark.parametrize("labels", [range(2023, 1983, -1), range(40, 0, -1), range(39, -1, -1)])
def test_named_numbers_are_times(labels):
    series = NEWEST_FIRST.sales.set_axis(pd.Index(labels, name="t"))
    assert values(series).tolist() == list(range(40))


@pytest.mark.parametrize("labels", [range(2023, 1983, -1), range(40, 0, -1), range(78, -1, -2)])
def test_unnamed_numbers_that_could_be_either_are_refused_with_advice_that_works(labels):
    times, leftovers = NEWEST_FIRST.sales.set_axis(labels), TABLE.sales.set_axis(labels)
    with pytest.raises(ValueError, match=r"sort_index\(\).*reset_index\(drop=True\)"):
        values(times)
    assert values(times.sort_index()).tolist() == list(range(40))
    assert values(leftovers.reset_index(drop=True)).tolist() == list(range(40))


def test_uneven_row_labels_are_named_as_a_cause():
    with pytest.raises(ValueError, match="reset_index"):
        values(TABLE.sales[[0, 1, 2, 3, 20, 39]])


@pytest.mark.parametrize(
    ("step", "unit"), [("BME", "M"), ("BMS", "M"), ("WOM-3FRI", "M"), ("BQE", "Q"), ("BYE", "Y")]
)
def test_dates_that_wander_within_their_months_are_periods(step, unit):
    days = pd.date_range("1990-01-01", periods=32, freq=step)
    found = on_grid(pd.DataFrame({"y": 1.0}, days[:30].delete(4)))
    assert list(found.index[found.y.isna()]) == [days[4].to_period(unit)]
    assert list(continued(found.index, 2)) == list(days[30:].to_period(unit))


@pytest.mark.parametrize("step", ["28D", "30D", "31D", "91D", "364D", "365D"])
def test_a_fixed_number_of_days_stays_one(step):
    days = pd.DatetimeIndex(list(pd.date_range("2001-01-15", periods=14, freq=step)))
    assert list(continued(on_grid(pd.DataFrame({"y": 1.0}, days[:13])).index, 1)) == [days[13]]
