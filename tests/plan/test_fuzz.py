from fuzz import pipeline_file


def test_a_short_seeded_run_finds_no_fault(tmp_path):
    assert pipeline_file.TARGET.run(tmp_path, 1, iter(range(150))) == 150
