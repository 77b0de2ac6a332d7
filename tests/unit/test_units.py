def test_units(bulkhead):
    done = bulkhead.run(bulkhead.build / "tests/unit/unit-tests")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Status: SUCCESS" in done.stdout
