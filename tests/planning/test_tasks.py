import pytest

from vendorsolve.planning.tasks import bind

SOURCE = "struct Inner { i64 x; double y; };\nstruct Task { i64 first, second; Inner inner; i64 pair[2]; };"


def test_arguments_bind_by_name_in_any_order():
    task = {"pair": [5, 6], "inner": {"y": 4, "x": 3}, "second": 2, "first": 1}
    assert list(bind(SOURCE, "Task", task).items()) == [
        ("first", 1),
        ("second", 2),
        ("inner", [3, 4.0]),
        ("pair", [5, 6]),
    ]


@pytest.mark.parametrize("change", [{"third": 3}, {"inner": {"x": 3, "z": 4}}, {"pair": [5]}])
def test_a_task_that_does_not_match_its_structure_is_refused(change):
    with pytest.raises(TypeError, match=" has "):
        bind(SOURCE, "Task", {"first": 1, "second": 2, "inner": None, "pair": [5, 6]} | change)
