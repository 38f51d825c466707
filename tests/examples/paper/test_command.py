import csv
import shutil

import pytest

from examples.paper.__main__ import EXPERIMENTS, main
from examples.paper.corpora import Generated
from examples.paper.settings import QUICK
from examples.paper.study import Job
from examples.paper.tasks import Exams

ACCURACY_TABLES = ["table_2", "table_3_reuters", "table_3_newsgroups", "office_caltech"]
ACCURACY_TABLES += [f"table_{number}" for number in (6, 7, 8, 9)]


def read(folder, name):
    with (folder / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    main(["--quick", "--jobs", "1", "--out", str(folder)])
    return folder


def test_every_experiment_writes_a_table_and_the_figures_a_plot(out):
    for name in EXPERIMENTS:
        assert any(read(out, path.stem) for path in out.glob(f"{name}*.csv")), name
    for name in ("figure_3", "figure_4", "figure_5", "scaling"):
        assert (out / f"{name}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("table", ACCURACY_TABLES)
def test_accuracy_tables_have_the_reference_rows_under_both_rules(out, table):
    rows = read(out, table)
    seeds = {(row["rule"], row["method"]): int(row["seeds"]) for row in rows}
    rule_format = "oracle q, {} SVM" if table == "table_7" else "{}"
    for rule in map(rule_format.format, ("source", "oracle")):
        assert seeds[rule, "no adaptation"] == seeds[rule, "LSA"] == 1
        assert seeds[rule, "StiefelClassifier"] == 2
        assert seeds[rule, "StOpt (paper)"] == seeds[rule, "PrOpt (defaults)"] == 2
    assert (("source", "CORAL") in seeds) == table.startswith(("table_2", "table_3"))


def test_generated_classes_are_learned_and_the_oracle_is_never_behind(out):
    rows = read(out, "table_2")
    source, oracle = ([row for row in rows if row["rule"] == rule] for rule in ("source", "oracle"))
    for chosen, best in zip(source, oracle, strict=True):
        assert float(chosen["accuracy"]) <= float(best["accuracy"])
        if chosen["method"] in ("no adaptation", "StiefelClassifier"):
            assert float(chosen["accuracy"]) > 90


def test_planted_repeats_are_counted(out):
    (row,) = read(out, "table_3_reuters_repeats")
    assert list(row.values())[1:] == ["40", "4", "4"]


def test_a_stopped_run_does_only_what_is_left(out, tmp_path, monkeypatch):
    shutil.copytree(out / "cache", tmp_path / "cache")
    lost = {path.relative_to(out / "cache") for path in out.glob("cache/near_to_far/*")}
    shutil.rmtree(tmp_path / "cache" / "near_to_far")
    done, call = [], Job.__call__
    monkeypatch.setattr(Job, "__call__", lambda job: done.append(job.key) or call(job))
    main(["office_caltech", "--quick", "--jobs", "1", "--out", str(tmp_path)])
    assert sorted(done) == sorted(lost)
    assert read(tmp_path, "office_caltech") == read(out, "office_caltech")


def test_a_dask_cluster_gives_the_serial_result(out, tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=tmp_path / "dask",
    ) as cluster:
        address = cluster.scheduler_address
        main(["table_9", "figure_3", "--quick", "--scheduler", address, "--out", str(tmp_path)])
        with distributed.Client(cluster) as client:
            executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(executed.values()) >= len(list(tmp_path.glob("cache/*/*"))) > 0
    for name in ("table_9", "figure_3"):
        assert read(tmp_path, name) == read(out, name)


def test_each_missing_data_set_is_reported(tmp_path):
    with pytest.raises(SystemExit, match=r"(?s)table_2 is not.*Blitzer.*office_caltech is.*Gong"):
        main(["table_2", "office_caltech", "--data", str(tmp_path), "--out", str(tmp_path)])


def test_an_unknown_experiment_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["table_1", "--quick"])
    assert "'table_1'; choose from table_2" in capsys.readouterr().err


def test_a_task_hides_the_targets_labels_and_numbers_its_sources():
    exam = Exams(Generated(), QUICK).reviews(["books", "kitchen"], "electronics", per_source=10)
    assert list(exam.task.sample_domain) == [0] * 10 + [1] * 10 + [-1] * 40
    assert list(exam.task.y) == [0, 1] * 10 + [-1] * 40
    assert list(exam.answers) == [0, 1] * 20
