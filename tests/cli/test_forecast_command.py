import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qrecall.cli.readers.series import read_series

CLEAN = pd.Series(
    1234.5 + np.arange(60) / 4, pd.date_range("2024-01-01", periods=60, name="Date"), name="Sales"
)


def text(separator=",", date="%Y-%m-%d", number="{}".format, rows=CLEAN):
    lines = [f"{day:{date}}{separator}{number(value)}" for day, value in rows.items()]
    return "\n".join([f"Date{separator}Sales", *lines]) + "\n"


@pytest.mark.parametrize(
    "content",
    [
        text(),
        "\ufeff" + text("\t").replace("\n", "\r\n"),
        text(";", "%d.%m.%Y", lambda v: f"{v:_.2f}".replace(".", ",").replace("_", ".")),
        text(number='"{:,.2f}"'.format, date="%m/%d/%y"),
        text(date="%d/%m/%Y").replace("Sales", " SALES "),
        text(date='"%b %d, %Y"'),
        text(date="%Y%m%d"),
        text(" "),
        "Sales in 2024\n\n" + text().replace("\n", "\n,\n", 3),
        text(rows=CLEAN[::-1]),
    ],
    ids=range(10),
)
def test_files_as_people_save_them(content, tmp_path):
    (tmp_path / "s.csv").write_text(content, encoding="utf-8", newline="")
    assert list(read_series(tmp_path / "s.csv", "sales").items()) == list(CLEAN.items())


def test_workbooks_and_bare_columns(tmp_path):
    CLEAN.to_excel(tmp_path / "s.xlsx", startrow=2)
    assert list(read_series(tmp_path / "s.xlsx").items()) == list(CLEAN.items())
    for content in ("1.5\n\n3\n", "level\n1,5\n\n3\n"):
        (tmp_path / "s.txt").write_text(content)
        np.testing.assert_array_equal(read_series(tmp_path / "s.txt"), [1.5, np.nan, 3])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(date="%d/%m/%Y", rows=CLEAN[:12]), "line 3.*--day-first or --month-first"),
        ("Date;Sales\n2024-01-01;1.234\n2024-01-02;2.345\n", "line 2.*--decimal"),
        (text().replace("1235.0", "many"), "line 4: Sales must be a number; got 'many'"),
        (text().replace("2024-01-03", "soon"), "line 4: Date must be a whole date"),
        (text().replace("Sales", "Cost"), "its columns are Date, Cost"),
        (text().replace("01-03", "01-02"), "its own time"),
    ],
    ids=range(6),
)
def test_doubt_is_a_message(content, message, tmp_path):
    (tmp_path / "s.csv").write_text(content)
    with pytest.raises(ValueError, match=message):
        read_series(tmp_path / "s.csv", "Sales")


def test_forecast(qrecall):
    Path("s.csv").write_text(text(rows=CLEAN.drop(CLEAN.index[10])).replace("Date", "=Date"))
    output = qrecall("forecast s.csv --column sales --horizon 3 --out f.csv")
    assert "1 missing, first at 2024-01-11" in output
    assert "seasonal persistence" in output
    found = pd.read_csv("f.csv")
    assert found["'=Date"].tolist() == ["2024-03-01", "2024-03-02", "2024-03-03"]
    np.testing.assert_allclose(found.forecast, [1249.5, 1249.75, 1250], atol=1e-3)
    assert Path("f.png").exists()
    assert "never overwritten" in qrecall("forecast s.csv --out s.csv --overwrite", status=2)


def test_the_advice_of_each_refusal_leads_to_the_right_forecast(qrecall):
    rows = [
        f"{shop},{2019 + n // 12},{n % 12 + 1},{ {5: '***', 9: -99.99}.get(n, start + n) }"
        for shop, start in (("North's $1", 100), ("South", 500))
        for n in range(60)[::-1]
    ]
    Path("s.csv").write_text("\n".join(["shop,Jahr,Monat,sales", *rows, "Total,,,9"]))
    command = "forecast s.csv --column sales --horizon 2 --out f.csv"
    for option in ("--missing=", "--missing=", "--dates ", "--where "):
        advice = qrecall(command, status=2)
        command += " " + re.search(f"{option}[^;\n]+", advice)[0]
    assert "2 missing, first at 2019-06-01" in qrecall(command)
    found = pd.read_csv("f.csv")
    assert found["Jahr Monat"].tolist() == ["2024-01-01", "2024-02-01"]
    np.testing.assert_allclose(found.forecast, [160, 161], atol=0.5)


def test_last_trading_days_are_forecast_by_month_and_a_total_is_reported(qrecall):
    closes = CLEAN.set_axis(pd.date_range("2019-01-01", periods=60, freq="BME"))
    Path("s.csv").write_text(text(rows=closes) + "Total,7\n")
    assert "Left out line 62: 'Total 7'" in qrecall("forecast s.csv --horizon 2 --out f.csv")
    assert pd.read_csv("f.csv").Date.tolist() == ["2024-01", "2024-02"]


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("Jahr", [str(year) for year in range(1960, 2020)]),
        ("trade", [f"{day:%Y%m%d}" for day in CLEAN.index]),
        *(
            ("p", pd.period_range("1960-01", periods=60, freq=step).strftime(form))
            for step, form in [
                ("Q", "%Y Q%q"),
                ("Q", "Q%q %Y"),
                ("Q", "%Yq%q"),
                ("M", "%YM%m"),
                ("M", "%Ym%m"),
                ("M", "%m.%Y"),
                ("M", "%Y%m"),
                ("Q", "%b-%y"),
            ]
        ),
        ("when", pd.date_range("2020-02-20", periods=60, tz="America/New_York").astype(str)),
        ("p", [f"{1960 + month // 12}m{month % 12 + 1}" for month in range(60)]),
    ],
    ids=range(12),
)
def test_newest_first_is_found_in_any_spelling(header, times, tmp_path):
    lines = [f"{time},{value}" for value, time in enumerate(times)]
    (tmp_path / "s.csv").write_text("\n".join([f"{header},v", *lines[::-1]]))
    assert read_series(tmp_path / "s.csv", "v").tolist() == list(range(60))


@pytest.mark.parametrize("form", ["%YQ%q", "Q%q %Y"])
def test_a_quarter_is_dated_by_its_first_day(form, tmp_path):
    quarters = pd.period_range("1974-07", periods=12, freq="Q")
    table = pd.DataFrame({"p": quarters.strftime(form), "v": range(12)})
    table.to_csv(tmp_path / "s.csv", index=False)
    assert list(read_series(tmp_path / "s.csv", "v").index) == list(quarters.start_time)


@pytest.mark.parametrize(
    "content",
    [
        "x,v\n998,1,000\n999,2\n",
        'x v\n"1" 5 6\n"2" 7 8\n',
        "x v z\n1 2 3\n2 4\n3 2 3\n",
        "id,v\n1,5\n2,6\nTotal,11\n3,7\n4,1\n",
    ],
)
def test_cells_out_of_place_are_refused(content, tmp_path):
    (tmp_path / "s.csv").write_text(content)
    with pytest.raises(ValueError, match="line"):
        read_series(tmp_path / "s.csv", "v")


def test_numpys_header_names_the_right_column(tmp_path):
    np.savetxt(tmp_path / "s.txt", [[0.5, 2], [0.7, 3], [0.1, 1]], header="x y")
    assert read_series(tmp_path / "s.txt", "x").tolist() == [0.5, 0.7, 0.1]


def test_doubtful_dates_do_not_give_way_to_a_row_count(tmp_path):
    CLEAN[11::-1].reset_index().to_csv(tmp_path / "s.csv", date_format="%d/%m/%Y")
    with pytest.raises(ValueError, match="--day-first"):
        read_series(tmp_path / "s.csv", "Sales")


def forecast_of(qrecall, values, step, horizon):
    times = pd.date_range("2018-01-01", periods=len(values), freq=step, name="date")
    pd.Series(values, times, name="y").to_csv("s.csv")
    output = qrecall(f"forecast s.csv --horizon {horizon} --out f.csv")
    return pd.read_csv("f.csv"), output


@pytest.mark.parametrize(
    "values",
    [
        np.r_[50 + np.random.default_rng(3).normal(size=70).cumsum() / 2, 56, 80],
        np.r_[np.zeros(45), 2, 14],
    ],
    ids=["shock", "new product"],
)
def test_a_jump_at_the_end_gives_a_modest_forecast_and_a_wide_interval(qrecall, values):
    found, _ = forecast_of(qrecall, values, "MS", 12)
    assert found.forecast.between(values.min(), values.max() + np.ptp(values) / 2).all()
    assert (found.upper - found.lower > values[-1] - values[-2]).all()
    assert found.upper.max() < 4 * values.max()


def test_four_years_of_months_keep_their_season(qrecall):
    year = np.array([30, 28, 41, 55, 90, 140, 210, 190, 80, 45, 33, 70])
    values = np.tile(year, 4) + np.random.default_rng(0).normal(0, 2, 48)
    found, output = forecast_of(qrecall, values, "MS", 9)
    np.testing.assert_allclose(found.forecast, year[:9], atol=6)
    assert re.search("Used: (exponential smoothing|seasonal persistence)", output)
    assert "autoregression" not in output.split("Used: ")[1]


def test_rain_is_never_negative(qrecall):
    rng = np.random.default_rng(1)
    found, _ = forecast_of(qrecall, rng.exponential(6, 80) * (rng.random(80) < 0.3), "D", 7)
    assert (found.lower == 0).all()
    assert (found.forecast > 0).all()
