"""One table, written by each library in each of its usual ways, gives the result of the clean file."""

import datetime as dt
import json
import uuid

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp

import congruo

# Neither the beliefs nor the rule survive a transposition, or a change in the order of the objects' rows alone.
RULE = "G(x, y) & G(x, z) -> G(y, z)"
NAMES = ["ann", "bo", "cy", "di"]
P = np.array([[3, 0, 15, 9], [12, 1, 0, 2], [14, 11, 5, 0], [0, 13, 7, 10]]) / 16
LONG = pd.DataFrame({"x": np.repeat(NAMES, 4), "y": NAMES * 4, "p": P.reshape(-1)})
ATOMS = LONG.assign(relation="G")[["relation", "x", "y", "p"]]
SQUARE = pd.DataFrame(P, index=NAMES, columns=NAMES)

LABELS = ["dog", "cat", "animal"]
PETS = "a: dog(x) -> animal(x)  b: dog(x) -> !cat(x) & !animal(x)"
SCORES = P[:, :3]
WIDE = pd.DataFrame(SCORES, columns=LABELS).assign(image=NAMES)[["image", *LABELS]]


def figures(report):
    return [value for s in report.sentences for value in (s.loss, s.violations, s.groundings, s.expected_violations)]


CLEAN = figures(congruo.check(RULE, {"G": P}))
CLEAN_PETS = figures(congruo.check(PETS, dict(zip(LABELS, SCORES.T, strict=True))))


def test_the_beliefs_tell_a_transposition():
    assert figures(congruo.check(RULE, {"G": P.T})) != pytest.approx(CLEAN)


def writers(frame):
    """Ways to write a frame whose index only counts its rows."""
    polars, arrow = pl.from_pandas(frame), pa.Table.from_pandas(frame, preserve_index=False)
    shuffled = frame.sample(frac=1, random_state=0)

    def duck(options):
        return lambda path: duckdb.connect().register("t", arrow).execute(f"COPY t TO '{path}' ({options})")

    return {
        "pandas csv": frame.to_csv,
        "pandas csv without index": lambda path: frame.to_csv(path, index=False),
        "pandas csv shuffled": shuffled.to_csv,
        "pandas csv reset": lambda path: frame.reset_index().to_csv(path, index=False),
        "pandas csv continental": lambda path: frame.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig"),
        "pandas csv utf-16": lambda path: frame.to_csv(path, sep="\t", encoding="utf-16", index=False),
        "pandas csv gzip": lambda path: frame.to_csv(path, compression="gzip"),
        "pandas json": lambda path: frame.to_json(path, orient="records", indent=2),
        "pandas jsonl": lambda path: frame.to_json(path, orient="records", lines=True),
        "pandas parquet": frame.to_parquet,
        "pandas parquet shuffled": shuffled.to_parquet,
        "pandas parquet with index": lambda path: frame.to_parquet(path, index=True),
        "pandas parquet reversed": frame[::-1].to_parquet,
        "pandas parquet categories": frame.astype({frame.columns[0]: "category"}).to_parquet,
        "pandas parquet indexed": frame.set_index(frame.columns[0]).to_parquet,
        "pandas parquet indexed twice": frame.set_index(list(frame.columns[:2])).to_parquet,
        "pandas csv indexed twice": frame.set_index(list(frame.columns[:2])).to_csv,
        "polars csv": polars.write_csv,
        "polars csv row index": polars.with_row_index().write_csv,
        "polars parquet": polars.write_parquet,
        "polars parquet row index": polars.with_row_index(offset=1).write_parquet,
        "polars parquet struct": polars.select(pl.struct(pl.all()).alias("row")).write_parquet,
        "polars json": polars.write_json,
        "polars ndjson": polars.with_row_index().write_ndjson,
        "duckdb csv": duck("FORMAT csv, HEADER"),
        "duckdb csv bars": duck("FORMAT csv, DELIMITER '|', FORCE_QUOTE *"),
        "duckdb json": duck("FORMAT json"),
        "duckdb json array": duck("FORMAT json, ARRAY true"),
        "duckdb parquet": duck("FORMAT parquet"),
        "duckdb parquet v2": duck("FORMAT parquet, COMPRESSION zstd, PARQUET_VERSION v2"),
        "arrow csv": lambda path: pyarrow.csv.write_csv(arrow, path),
        "arrow parquet": lambda path: pq.write_table(arrow, path, row_group_size=3, data_page_version="2.0"),
        "arrow parquet plain": lambda path: pq.write_table(arrow, path, use_dictionary=False, compression="none"),
    }


def written(tmp_path, write):
    path = str(tmp_path / "data")
    write(path)
    return path


@pytest.mark.parametrize("way", writers(LONG))
def test_tables(tmp_path, way):
    for theory, frame, named, clean in [(RULE, ATOMS, 0, CLEAN), (RULE, LONG, 1, CLEAN), (PETS, WIDE, 0, CLEAN_PETS)]:
        path = written(tmp_path, writers(frame)[way])
        assert figures(congruo.check(theory, {"G": path} if named else path)) == pytest.approx(clean)


BARE = pd.DataFrame(P)
NUMBERED = pd.DataFrame(P, index=[10, 20, 30, 40], columns=[10, 20, 30, 40]).iloc[::-1]
ARROW = {"x": pa.array(LONG.x), "y": pa.array(LONG.y), "p": pa.array(LONG.p)}
PAIRS = pa.array(LONG[["x", "y"]].to_numpy().tolist())
ENDS = {end: pa.StructArray.from_arrays([ARROW[x]], ["id"]) for end, x in [("tail", "y"), ("head", "x")]}


def saved(save, array):
    """Given a path, NumPy and SciPy would add to its name."""

    def write(path):
        with open(path, "wb") as file:
            save(file, array)

    return write


def parquet(columns):
    return lambda path: pq.write_table(pa.table(columns), path)


ONE_RELATION = {
    "bare csv": BARE.to_csv,
    "bare csv without index": lambda path: BARE.to_csv(path, index=False),
    "bare csv without header": lambda path: BARE.to_csv(path, index=False, header=False),
    "bare parquet": BARE.to_parquet,
    "bare savetxt": lambda path: np.savetxt(path, P),
    "bare polars csv": pl.DataFrame(P).write_csv,
    "bare polars row index": pl.DataFrame(P).with_row_index().write_csv,
    "bare polars parquet": pl.DataFrame(P).write_parquet,
    "square csv": SQUARE.to_csv,
    "square csv without index": lambda path: SQUARE.to_csv(path, index=False),
    "square parquet": SQUARE.iloc[::-1].to_parquet,
    "numbered csv": NUMBERED.to_csv,
    "numbered parquet": NUMBERED.to_parquet,
    "pivot csv": LONG.pivot(index="x", columns="y", values="p").to_csv,
    "pivot parquet": LONG.pivot(index="x", columns="y", values="p").to_parquet,
    "pivot parquet of two levels": LONG.pivot(index="x", columns="y").to_parquet,
    "pivot polars": pl.from_pandas(LONG).pivot("y", index="x").write_csv,
    "stack csv": SQUARE.stack().to_csv,
    "stack csv reset": lambda path: SQUARE.stack().reset_index().to_csv(path, index=False),
    "stack parquet": SQUARE.stack().to_frame("p").to_parquet,
    "stack of numbers csv": BARE.stack().rename("p").to_csv,
    "stack of numbers reset": lambda path: BARE.stack().reset_index(name="p").to_csv(path, index=False),
    "stack of numbers parquet": BARE.stack().to_frame("p").to_parquet,
    "tail as index": LONG.rename(columns={"x": "head", "y": "tail"}).set_index("tail").to_parquet,
    "list of arguments": parquet({"pair": PAIRS, "p": ARROW["p"]}),
    "list called args": parquet({"args": PAIRS, "p": ARROW["p"], "embedding": [[0.5, 2.0]] * 16}),
    "list beside": parquet({**ARROW, "tags": [["a"], [], None, ["b", "c"]] * 4}),
    "structs": parquet({**ENDS, "p": ARROW["p"]}),
    "structs in json": pl.from_arrow(pa.table({**ENDS, "p": ARROW["p"]})).write_ndjson,
    **{
        f"scipy {kind.__name__}": saved(sp.save_npz, kind(P))
        for kind in [sp.csr_array, sp.csc_matrix, sp.coo_array, sp.dia_array, sp.bsr_array]
    },
    "scipy blocks": saved(sp.save_npz, sp.bsr_array(P, blocksize=(2, 4))),
    "scipy repeats": saved(
        sp.save_npz,
        sp.coo_array((np.tile(P.reshape(-1), 2) / 2, np.tile(np.indices((4, 4)).reshape(2, -1), 2))),
    ),
}


@pytest.mark.parametrize("way", ONE_RELATION)
def test_one_relation(tmp_path, way):
    assert figures(congruo.check(RULE, {"G": written(tmp_path, ONE_RELATION[way])})) == pytest.approx(CLEAN)


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize(("size", "columns"), [(3, None), (4, None), (4, NAMES)])
def test_a_matrix_of_whole_numbers(tmp_path, size, logits, columns):
    hard = (P[:size, :size] > 0.5).astype(int)
    path = written(tmp_path, lambda path: pd.DataFrame(hard, columns=columns).to_csv(path, index=False))
    clean = congruo.check(RULE, {"G": hard}, logits=logits)
    assert figures(congruo.check(RULE, {"G": path}, logits=logits)) == pytest.approx(figures(clean))


DAYS = [dt.datetime(2024, 2, 27) + dt.timedelta(days=n) for n in range(4)]
MOMENTS = [day + dt.timedelta(hours=13, seconds=7) for day in DAYS]
UUIDS = [uuid.UUID(int=0xF0E1D2C3B4A5968778695A4B3C2D1E0F + n) for n in range(4)]


@pytest.mark.parametrize(
    ("objects", "kind", "first"),
    [
        (DAYS, pa.timestamp("ns"), "2024-02-27"),
        ([day.date() for day in DAYS], pa.date32(), "2024-02-27"),
        (MOMENTS, pa.timestamp("ms"), "2024-02-27 13:00:07"),
        (MOMENTS, pa.timestamp("us", "UTC"), "2024-02-27 13:00:07+00:00"),
        ([dt.time(9, n) for n in range(4)], pa.time64("us"), "09:00:00"),
        ([name.bytes for name in UUIDS], pa.uuid(), str(UUIDS[0])),
        ([bytes([0xE0 + n]) for n in range(4)], pa.binary(), r"\xe0"),
        ([2**63 + n for n in range(4)], pa.uint64(), str(2**63)),
    ],
)
def test_the_types_of_names(tmp_path, objects, kind, first):
    columns = {"x": pa.array([o for o in objects for _ in range(4)], kind), "y": pa.array(objects * 4, kind)}
    beliefs = congruo.read(RULE, {"G": written(tmp_path, parquet({**columns, "p": ARROW["p"]}))})
    assert beliefs.objects["objects"][0] == first
    assert figures(congruo.check(RULE, beliefs)) == pytest.approx(CLEAN)


def test_an_index_that_is_only_a_range(tmp_path):
    frame = pd.DataFrame({"y": [1, 2, 0], "p": [0.9, 0.8, 0.7]}, index=pd.RangeIndex(3, name="x"))
    assert congruo.read(RULE, {"G": written(tmp_path, frame.to_parquet)}, missing=0)["G"][0, 1] == 0.9


def test_a_column_that_cannot_be_read_is_named(tmp_path):
    path = written(tmp_path, parquet({"x": [[["a"]]], "y": ["b"], "p": [0.5]}))
    with pytest.raises(congruo.DataError, match=r"`x.*hold lists"):
        congruo.check(RULE, {"G": path})


MATRICES = {
    "npy": saved(np.save, SCORES),
    "scipy": saved(sp.save_npz, sp.csr_array(SCORES)),
    "pandas": pd.DataFrame(SCORES).to_csv,
    "pandas without index": lambda path: pd.DataFrame(SCORES).to_csv(path, index=False),
    "pandas with names": lambda path: pd.DataFrame(SCORES, index=NAMES).to_csv(path, header=False),
    "polars": pl.DataFrame(SCORES).with_row_index().write_csv,
    "list": parquet({"image": NAMES, "scores": SCORES.tolist()}),
    "polars array": pl.DataFrame({"scores": SCORES}).write_parquet,
    "jsonl": pl.DataFrame({"image": NAMES, "scores": SCORES.tolist()}).write_ndjson,
}
LISTS = [
    "\n".join(LABELS),
    pd.Series(LABELS).to_csv(),
    pd.Series(LABELS).to_csv(index=False),
    pd.Series(LABELS, name="Class Name").to_csv(index=False, quoting=1),
    pd.DataFrame({"id": [2, 0, 1], "label": ["animal", "dog", "cat"]}).to_csv(index=False),
    pd.DataFrame({"mid": ["/m/1", "/m/2", "/m/3"], "display_name": LABELS}).to_csv(),
    json.dumps(LABELS),
    json.dumps({"2": "animal", "0": "dog", "1": "cat"}),
    json.dumps({"animal": 2, "dog": 0, "cat": 1}),
    json.dumps({"architectures": ["Net"], "id2label": dict(enumerate(LABELS))}, indent=2),
]


@pytest.mark.parametrize("way", MATRICES)
def test_matrices_of_labels(tmp_path, way):
    path, labels = written(tmp_path, MATRICES[way]), tmp_path / "labels"
    for text in LISTS:
        labels.write_text(text)
        assert figures(congruo.check(PETS, path, labels=labels)) == pytest.approx(CLEAN_PETS), text


@pytest.mark.parametrize(
    ("text", "first"), [("[10, 20, 30, 40]", "10"), ("name\nann\nbo\ncy\ndi", "ann"), ("name\na\nb\nc", "name")]
)
def test_lists_of_objects(tmp_path, text, first):
    np.save(tmp_path / "G.npy", P)
    (tmp_path / "objects.txt").write_text(text)
    assert congruo.read(RULE, tmp_path).objects["objects"][0] == first


@pytest.mark.parametrize(
    "frame",
    [
        LONG.set_index("x"),
        BARE.stack().to_frame("p"),
        NUMBERED,
        pl.from_pandas(LONG).with_row_index(),
        pl.from_arrow(pa.table({"args": PAIRS, "p": ARROW["p"]})),
        pa.table({"args": PAIRS, "p": ARROW["p"]}).to_pandas(),
        sp.csr_array(P),
    ],
)
def test_in_memory(frame):
    assert figures(congruo.check(RULE, {"G": frame})) == pytest.approx(CLEAN)


def test_the_command_takes_labels_for_any_theory(tmp_path, cli):
    np.save(tmp_path / "scores.npy", SCORES)
    (tmp_path / "labels.txt").write_text(LISTS[0])
    found = cli("check", PETS, tmp_path / "scores.npy", "--labels", tmp_path / "labels.txt")
    assert found["sentences"][0]["loss"] == pytest.approx(CLEAN_PETS[0])


OTHER_COLUMNS = {
    "count": pa.array([1, None, -3]),
    "id": pa.array([2**60 + 1, 2, 3]),
    "weight": pa.array([1.0, 2.0, None]),
    "code": pa.array(["7", "10", None]),
    "checked": pa.array([True, None, False]),
    "day": pa.array([dt.date(1066, 10, 14), None, dt.date(2026, 1, 2)]),
    "midnight": pa.array([dt.datetime(2026, 1, 2), None, dt.datetime(1969, 12, 31)]),
    "moment": pa.array([1, None, -(10**18)], pa.timestamp("ns")),
    "zoned": pa.array([dt.datetime(2026, 1, 2, 3, 4, 5, 6, dt.UTC)] * 3, pa.timestamp("us", "Asia/Tokyo")),
}


@pytest.mark.parametrize("source", ["parquet", "pandas", "polars"])
def test_a_repaired_table_keeps_the_types_of_its_columns(source, tmp_path):
    table = pa.table({"x": ["1", "2", "1"], "y": [2, 3, 3], "p": [0.9, 0.9, 0.2], **OTHER_COLUMNS})
    if source == "polars":
        # Its timestamps reach Python without their nanoseconds.
        table = table.drop_columns("moment")
    pq.write_table(table, tmp_path / "in.parquet")
    data = {
        "parquet": tmp_path / "in.parquet",
        "pandas": table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get),
        "polars": pl.from_arrow(table),
    }[source]
    congruo.repair("G is transitive", {"G": data}, args=["x", "y"], missing=0, out=tmp_path / "out.parquet")

    written = pq.read_table(tmp_path / "out.parquet")
    assert written["p"].to_pylist() == [1, 1, 1]
    in_utc = table["zoned"].cast(pa.timestamp("us", "UTC"))
    expected = table.drop_columns(["p", "zoned"]).append_column("zoned", in_utc)
    assert written.drop_columns("p").schema == expected.schema
    assert written.drop_columns("p").equals(expected)
