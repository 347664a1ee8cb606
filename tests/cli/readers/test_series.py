import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qrecall.cli.readers.series import read_series

MONTHS = pd.date_range("2019-01-01", periods=60, freq="MS")
DAYS = pd.date_range("2023-12-15", periods=60)
HOURS = pd.date_range("2024-02-28 18:00", periods=60, freq="h")
WEEKS = pd.date_range("2020-06-01", periods=60, freq="7D")
SPELLINGS = [
    ("Date,Time", "%Y-%m-%d,%H:%M", "10min"),
    ("Zeit,Datum", "%I:%M:%S %p,%d %b %Y", "h"),
    ("when", "%Y-%m-%d %H:%M", "h"),
    ("when", "%m/%d/%Y %I:%M %p", "h"),
    ("when", "%d%b%Y", "D"),
    ("when", "%d-%b-%y", "D"),
    ("when", "%B %d %Y", "D"),
    ("Year,Month", "%Y,%m", "MS"),
    ("Year,Month", "%Y.0,%m.0", "MS"),
    ("Month,Year", "%B,%Y", "MS"),
    ("Year,Month,Day,Time", "%Y,%b,%d,%H:%M", "h"),
    ("day,month,year", "%d,%m,%Y", "D"),
    ("year,month,day,hour,minute", "%Y,%m,%d,%H,%M", "15min"),
    ("year,month,day,hour,minute,second", "%Y,%m,%d,%H,%M,%S", "20s"),
    ("year,week", "%G,%V", "W-MON"),
    ("week", "%G-W%V", "W-MON"),
    ("month", "%m-%Y", "MS"),
    ("month", "%m/%d/%y", "MS"),
    ("month", "%b-%y", "MS"),
]


def rows(header, form, times, order=1):
    lines = [f"{time:{form}},{value}" for value, time in enumerate(times)]
    return "\n".join([f"{header},v", *lines[::order]]) + "\n"


MONTHLY = rows("month", "%Y-%m", MONTHS)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("series") / "s.csv"

    def run(content, column=None, **options):
        path.write_text(content, encoding="utf-8")
        return read_series(path, column, **options)

    return run


def counts_up(series, times):
    return list(series.items()) == list(zip(times, range(len(times)), strict=True))


@pytest.mark.parametrize(("header", "form", "step"), SPELLINGS)
@settings(max_examples=8, derandomize=True, deadline=None)
@given(
    start=st.integers(0, 9000),
    order=st.sampled_from([1, -1]),
    holes=st.sets(st.integers(1, 58), max_size=5),
    column=st.sampled_from([None, "v"]),
)
def test_any_spelling_gives_the_same_series(read, header, form, step, start, order, holes, column):
    first = pd.Timestamp("1990-01-01") + pd.Timedelta(
        days=start, hours=start % 24 * (step[-1] in "hn")
    )
    times = pd.date_range(first, periods=60, freq=step)
    series = read(rows(header, form, times.delete(list(holes)), order), column)
    assert list(series.index) == list(times)
    assert counts_up(series.dropna(), times.delete(list(holes)))


@pytest.mark.parametrize(
    "content",
    [
        "# Station 7, since\n# 2019, revised in\n# 2021\n#\n" + MONTHLY,
        "# made in\n\n# 2021\n" + MONTHLY,
        "# a; b; c\n" * 300 + "# " + MONTHLY,
        MONTHLY.replace("month,v", "Price,v\nTicker,XYZ\nmonth,"),
        MONTHLY.replace("month,v", "month,v\n,m3"),
        MONTHLY + "Total,1770\n",
        MONTHLY + "Sum,1770\n\nMean,29.5\nSource: survey of 2024\n",
    ],
    ids=range(7),
)
def test_what_surrounds_the_rows_is_no_data(read, content):
    series = read(content, "v")
    assert counts_up(series, MONTHS)
    assert series.index.name == "month"
    assert counts_up(read(content), MONTHS)


@pytest.mark.parametrize("comment", ["# 2022", "# made in 2022 by us", "# rain"])
def test_a_comment_is_no_value(read, comment):
    assert read(f"{comment}\n1.5\n2\n3\n").tolist() == [1.5, 2, 3]


def test_codes_that_look_like_dates_are_refused_by_name(read):
    content = rows("order,placed", "No-1%j,%Y-%m-%d", DAYS, -1)
    with pytest.raises(ValueError, match="order must be a whole date.*with --dates"):
        read(content, "v")
    assert counts_up(read(content, "v", dates=["placed"]), DAYS)


def test_a_total_is_no_step_either(read):
    assert read(MONTHLY + "Total,1770\n", "v", dates=["none"]).tolist() == list(range(60))
    assert read("name,v\na,1\nb,5\nc,2\nTotal,8\n").tolist() == [1, 5, 2]
    assert read("n,name,v\n0,a,1\n1,b,5\n2,Total,6\n", "v").tolist() == [1, 5]


@pytest.mark.parametrize("end", [",1770\n", ",60\n,61\n", "Summe,1770\n"])
def test_other_rows_without_a_date_are_refused(read, end):
    with pytest.raises(ValueError, match="line 62: month must be a whole date.*delete"):
        read(MONTHLY + end)


def test_empty_values_at_the_ends_are_gaps(read):
    series = read(rows("month", "%b %Y", MONTHS).replace(",0\n", ",\n").replace(",59", ","))
    assert (series.name, list(series.index), series.count()) == ("v", list(MONTHS), 58)


@pytest.mark.parametrize(
    ("header", "form", "times", "dates"),
    [
        ("Jahr,Monat,Tag", "%Y,%m,%d", DAYS, ["Jahr,Monat", "Tag"]),
        ("Tag,Stunde", "%d.%m.%Y,%H", HOURS, ["Tag,Stunde"]),
        ("Date,hhmm", "%Y-%m-%d,%H%M", HOURS, ["Date,hhmm"]),
        ("Year,Period", "%Y,M%m", MONTHS, ["Year,Period"]),
        ("date,year", "%d %b,%Y", DAYS, ["date,year"]),
        ('"made, on",paid', "%Y-%m-%d,%Y-01-01", DAYS, ["made, on"]),
    ],
)
def test_dates_names_several_columns(read, header, form, times, dates):
    assert counts_up(read(rows(header, form, times, -1), "v", dates=dates), times)


@pytest.mark.parametrize(
    ("header", "form", "times"),
    [("date,hour", "%Y%m%d,%H", HOURS), ("Jahr,Monat", "%Y,%b", MONTHS)],
)
def test_a_part_that_is_not_found_is_named_with_advice_that_works(read, header, form, times):
    content = rows(header, form, times, -1)
    with pytest.raises(ValueError, match=f"part of the date, pass --dates {header}$"):
        read(content, "v")
    assert counts_up(read(content, "v", dates=[header]), times)


def test_the_times_of_a_single_day(read):
    minutes = pd.date_range("2024-03-01", periods=60, freq="min")
    assert counts_up(read(rows("Date,Time", "%Y-%m-%d,%H:%M", minutes, -1)), minutes)


def test_a_workbook_with_dates_and_times_apart(tmp_path):
    table = pd.DataFrame({"Date": HOURS.normalize(), "Time": HOURS.time, "v": range(60)})
    table.to_excel(tmp_path / "s.xlsx", index=False)
    assert counts_up(read_series(tmp_path / "s.xlsx"), HOURS)
    pd.Series(range(60), HOURS, name="v").to_excel(tmp_path / "s.xlsx")
    assert counts_up(read_series(tmp_path / "s.xlsx"), HOURS)


def test_utc_by_name(read):
    times = HOURS.tz_localize("UTC")
    assert counts_up(read(rows("when", "%Y/%m/%d %H:%M:%S UTC", times)), times)


@pytest.mark.parametrize("clock", ["{}:00".format, lambda hour: hour / 24])
def test_day_numbers_beside_a_time_are_refused_by_name(read, clock):
    lines = [f"{45352 + n // 24},{clock(n % 24)},{n}" for n in range(60)]
    with pytest.raises(ValueError, match="line 2: .*Date holds a spreadsheet's day numbers"):
        read("\n".join(["Date,Time,v", *lines]), "v")


def test_parts_need_no_leading_zeros(read):
    lines = [f"{t.year},{t.month},{t.day},{t.hour},{t.minute},{n}" for n, t in enumerate(HOURS)]
    assert counts_up(read("\n".join(["year,month,day,hour,minute,v", *lines])), HOURS)
    lines = [f"{2019 + n // 4},{n % 4 + 1},{n}" for n in range(20)]
    assert counts_up(read("\n".join(["Year,Quarter,v", *lines])), MONTHS[::3])


@pytest.mark.parametrize(
    ("header", "form", "times"),
    [
        ("Time", "%H:%M", HOURS[:20]),
        ("Time", "%H:%M", HOURS),
        ("Date", "%b %d", DAYS),
        ("Date", "%d/%m", DAYS),
        ("Date", "%b %d %H:%M", HOURS),
        ("Date", "%b-%d", pd.date_range("2023-01-01", periods=365)),
        ("Day", "%d", DAYS[:30]),
        ("Week", "%V", WEEKS[:50]),
        ("Week", "%G%V", WEEKS),
        ("Date", "%b %d", pd.date_range("2024-01-01", periods=28)),
        ("Date", "%y-%m-%d", pd.date_range("2023-01-01", periods=28)),
        ("Month", "%b", MONTHS),
        ("Month", "%m", MONTHS),
        *(("p", form, MONTHS) for form in ("%m/%y", "%Y.%m", "%Y_%m", "%b '%y", "%d%m%Y")),
        ("Month", "%y-%m", MONTHS),
        ("Month,Day", "%m,%d", DAYS),
        ("date", "%Y%j", DAYS),
        ("Year,Day", "%Y,%j", DAYS),
        ("time", "%H%M", pd.date_range("2024-01-01 09:00", periods=200, freq="min")),
    ],
)
def test_part_of_a_date_is_refused_with_advice_that_works(read, header, form, times):
    content = rows(header, form, times)
    with pytest.raises(
        ValueError, match=r"(line \d+|column p).*oldest first and pass --dates none"
    ):
        read(content, "v")
    assert read(content, "v", dates=["none"]).tolist() == list(range(len(times)))


def test_dates_that_would_scramble_the_rows_are_refused(read):
    fiscal = [f"{2019 + n // 12},{(n + 6) % 12 + 1},{n}" for n in range(60)]
    with pytest.raises(ValueError, match="line 8.*'2019-12' to '2019-01'"):
        read("\n".join(["Year,Month,v", *fiscal]))
    hour_ending = [f"2024-01-{13 + n // 24},{(n + 1) % 24:02}:00,{n}" for n in range(72)]
    with pytest.raises(ValueError, match="line 25.*23:00' to '2024-01-13 00:00'"):
        read("\n".join(["Date,Time,v", *hour_ending]))
    with pytest.raises(ValueError, match="write dates as 2024-01-31"):
        read(rows("date", "%y-%m-%d", pd.date_range("2023-01-01", periods=365)))


@pytest.mark.parametrize("stray", ["11:30", "today", "2024", "2024-03", "Mar 5"])
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y/%m/%d", "%d %b %y"])
def test_a_stray_time_is_named_and_never_completed(read, stray, form):
    content = rows("date", form, DAYS, -1).replace("v\n", f"v\n{stray},60\n")
    with pytest.raises(ValueError, match=f"line 2: .*'{stray}': mend such lines.*no data$"):
        read(content, "v")


@pytest.mark.parametrize("step", ["h", "15min"])
def test_the_hour_that_autumn_repeats_is_averaged(read, step):
    times = pd.date_range("2023-10-28 20:00", periods=60, freq=step, tz="Europe/Berlin")
    series = read(rows("time", "%Y-%m-%d %H:%M", times))
    expected = pd.Series(range(60), times.tz_localize(None)).groupby(level=0).mean()
    assert list(series.items()) == list(expected.items())
    assert "2023-10-29 02:00" in series.attrs["notes"][0]


def test_any_other_repeated_hour_is_refused(read):
    with pytest.raises(ValueError, match="line 11 repeats .* of line 10.*merge the repeats$"):
        read(rows("time", "%Y-%m-%d %H:%M", HOURS.insert(8, HOURS[8])))


def test_one_series_of_a_long_table(read):
    lines = [
        f"{day:%d/%m/%Y},{store},{item},{n + 100 * store + 1000 * (item == 'tea')}"
        for n, day in enumerate(DAYS)
        for store in range(30)
        for item in ("tea", "jam")
    ]
    content = "\n".join(["date,store,item,v", *lines])
    with pytest.raises(ValueError, match="column store.*--where store=0;"):
        read(content, "v")
    with pytest.raises(ValueError, match="column item.*--where item=tea;"):
        read(content, "v", where=["store=0"])
    assert counts_up(read(content, where=["Item=JAM", "store=0"]), DAYS)
    with pytest.raises(ValueError, match="no row has 'ham'.*tea"):
        read(content, "v", where=["item=ham"])
    with pytest.raises(ValueError, match="NAME=VALUE"):
        read(content, "v", where=["tea"])


@pytest.mark.parametrize("code", ["-99.99", "-9999", "999.9", "-9.990", "***", "M", "#DIV/0!"])
def test_a_mark_for_missing_values_must_be_declared(read, code):
    content = MONTHLY.replace(",7\n", f",{code}\n")
    with pytest.raises(ValueError, match="line 9: .*--missing="):
        read(content)
    series = read(content, missing=[code.rstrip("0")])
    assert (list(series.index[series.isna()]), series.sum()) == ([MONTHS[7]], 1770 - 7)


def test_nines_can_be_data(read):
    assert read("uptime\n100\n99.9\n100\n").min() == 99.9
    assert read(MONTHLY.replace(",7\n", ",99\n")).max() == 99
    assert read(MONTHLY.replace(",7\n", ",9999\n"), missing=["none"]).max() == 9999


def test_times_across_are_refused_and_the_reshaped_table_is_read(read):
    wide = pd.DataFrame(np.arange(60).reshape(5, 12), range(2019, 2024), MONTHS[:12].strftime("%b"))
    wide = wide.rename_axis("year").reset_index()
    with pytest.raises(ValueError, match="across, from Jan to Dec: unpivot"):
        read(wide.to_csv(index=False), "feb")
    long = wide.melt("year", var_name="month")
    with pytest.raises(ValueError, match="from '2023 Jan' to '2019 Feb'"):
        read(long.to_csv(index=False))
    assert counts_up(read(long.sort_values("value").to_csv(index=False)), MONTHS)
    across = pd.DataFrame([["Name", "Code", *range(1980, 2020)], ["North", "N", *range(40)]])
    with pytest.raises(ValueError, match="from 1980 to 2019: unpivot or transpose"):
        read(across.to_csv(index=False, header=False), "North")
    assert counts_up(read(across.T.to_csv(index=False, header=False), "North"), range(1980, 2020))


@pytest.mark.parametrize("label", [None, "index"])
def test_saved_row_labels_do_not_reverse_a_series(read, label):
    table = pd.DataFrame({"v": [4, 7, 5, 6]}, [3, 2, 1, 0]).rename_axis(label)
    assert read(table.to_csv(), "v").tolist() == [4, 7, 5, 6]
    with pytest.raises(ValueError, match="counts down"):
        read(table.head(3).to_csv(), "v")
