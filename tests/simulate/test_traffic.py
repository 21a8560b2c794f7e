import pytest

ROW_COUNT = 200_000


def test_output_is_determined_by_the_seed_and_has_about_the_requested_size(tmp_path, aisnav):
    def simulate_files(directory_name, seed):
        output_directory = tmp_path / directory_name
        stdout = aisnav("simulate", "--out", output_directory, "--rows", ROW_COUNT, "--set", f"seed={seed}").out
        written_count = int(stdout.split()[0].replace(",", ""))
        assert written_count == pytest.approx(ROW_COUNT, rel=0.2)
        return [path.read_bytes() for path in sorted(output_directory.glob("ais-*"))]

    assert simulate_files("first", seed=1) == simulate_files("repeat", seed=1) != simulate_files("other", seed=2)


def test_non_empty_output_directory_is_rejected(tmp_path, aisnav):
    (tmp_path / "existing.txt").touch()
    assert aisnav("simulate", "--out", tmp_path).status == 2
    assert [path.name for path in tmp_path.iterdir()] == ["existing.txt"]
