"""How the text of a write's `key` or `scope` is read."""

from types import SimpleNamespace

import pytest
from undaunted import current_key, resilient

pytestmark = pytest.mark.filterwarnings("error:`key` is not among", "error:`scope` is not among")


def charge(order, user_id="ann", cents=5):
    return current_key()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": "order_id"}, r"`key` names `order_id`.*\(`order`, `user_id`, `cents`\); did you mean `order`"),
        ({"key": "odrer"}, "`key` names `odrer`.*For a constant"),
        ({"key": "order.id"}, "did you mean `order`"),
        ({"key": "order-{order_id}"}, "`key` names `order_id`.*`order`, `user_id`, `cents`"),
        ({"key": "{order:{width}}"}, "`key` names `width`"),
        ({"key": "order-{}"}, "must start with a parameter's name"),
        ({"key": "order-{0}"}, "must start with a parameter's name"),
        ({"key": "order-{order"}, "`key` is not a valid template"),
        ({"scope": "{tenant}"}, "`scope` names `tenant`"),
    ],
)
def test_text_that_misses_a_parameter_is_refused_at_decoration(options, message):
    with pytest.raises(ValueError, match=message):
        resilient(charge, **options)


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("order-42", "order-42"),
        ("order_42", "order_42"),
        ("nightly-billing", "nightly-billing"),
        ("{{order}}", "{order}"),
        ("user_id", "ann"),
        ("{order.id}/{user_id[0]}/{cents:03}", "7/a/005"),
        (lambda *_, **__: "invoice", "invoice"),
    ],
)
def test_constants_parameters_and_templates_give_their_key(key, expected):
    assert resilient(charge, key=key, scope="tenant")(SimpleNamespace(id=7)) == expected


def test_any_other_bare_word_is_a_constant_key_with_a_warning():
    with pytest.warns(UserWarning, match=r"\(`order`, `user_id`, `cents`\), so it is a constant"):
        call = resilient(charge, key="invoice")
    assert call(1) == "invoice"


@pytest.mark.parametrize("scope", ["usr", "userId", "orders"])
def test_a_scope_that_is_nearly_a_parameter_is_a_constant_with_a_warning(scope):
    with pytest.warns(UserWarning, match="`scope` is not among.*so it is a constant"):
        call = resilient(charge, key="order", scope=scope)
    assert call(1) == "1"


def test_a_method_with_no_parameters_may_have_any_constant_key():
    class Database:
        @resilient(key="migration")
        def migrate(self):
            return current_key()

    assert Database().migrate() == "migration"


@pytest.mark.parametrize(("key", "problem"), [("request", UserWarning), ("{request}", ValueError)])
def test_a_name_that_kwargs_may_hold_is_checked_at_the_call(key, problem):
    sent = []

    @resilient(key=key)
    def send(body, **headers):
        sent.append(current_key())

    send("hi", request="r1")
    with pytest.raises(problem, match=r"`key` .*`body`, `reqest`"):
        send("hi", reqest="r2")
    assert sent == ["r1"]
