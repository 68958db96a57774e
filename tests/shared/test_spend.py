from rebut_shared.spend import Spend
from tests.support.deliveries import charge

RECORDED = charge(model="replay:demo.yaml", dollars=0)


def test_a_run_is_free_only_if_every_model_was_a_recording():
    spends = [Spend([RECORDED, charge(model="")]), Spend([RECORDED, charge()]), Spend([])]

    assert [spend.is_recorded for spend in spends] == [True, False, False]


def test_charges_are_summed_in_the_order_of_each_roles_first_turn():
    rows = Spend([charge("juror"), charge("implementer"), charge("juror")]).by("role")

    assert [(row.charges[0].role, row.usage.dollars) for row in rows] == [("juror", 0.5), ("implementer", 0.25)]
