from benchmarks.faults.run import run


def test_one_fault_of_each_kind_loses_nothing(postgres, tmp_path):
    report = run(tmp_path, large=True, faults=7, seed=0, gap_seconds=1)

    assert report.problems == []
    assert report.faults.total() == 7
    assert report.jobs["succeeded"] > 1
