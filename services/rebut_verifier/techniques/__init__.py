"""What the verifier asks of a change beyond the comparison of its tests. A technique is one module and one line."""

from operator import attrgetter

from rebut_verifier.techniques import (
    adds_tests,
    checks,
    command,
    coverage,
    definition_of_done,
    diff,
    differential,
    faster,
    hollow_proof,
    linked_files,
    mutation,
    new_tests,
    only_tests_call,
    own_tests,
    planted_test,
    renames,
    steadies,
    toolchains,
    untestable,
    weakened_tests,
)
from rebut_verifier.techniques.base import Technique, always, has_proof, is_unrefuted, tests_are_over

# They are applied in this order, and each sees what the earlier ones found.
TECHNIQUES = [
    Technique("command", command.apply, command.applies),
    Technique("diff", diff.apply, always),
    Technique("linked-files", linked_files.apply, always),
    Technique("untestable", untestable.apply, always, untestable.is_asked),
    Technique("toolchains", toolchains.apply, start=toolchains.ask),
    Technique("weakened-tests", weakened_tests.apply),
    Technique("hollow-proof", hollow_proof.apply, has_proof),
    Technique("coverage", coverage.apply, coverage.applies),
    Technique("only-tests-call", only_tests_call.apply),
    Technique("new-tests", new_tests.apply),
    Technique("own-tests", own_tests.apply),
    Technique("planted-test", planted_test.apply, start=planted_test.start),
    Technique("checks", checks.apply, tests_are_over),
    Technique("renames", renames.apply),
    Technique("differential", differential.apply, is_unrefuted, attrgetter("probes")),
    Technique("adds-tests", adds_tests.apply, is_unrefuted, attrgetter("adds_tests")),
    Technique("steadies", steadies.apply, is_unrefuted, attrgetter("steadies")),
    Technique("faster", faster.apply, is_unrefuted, attrgetter("faster")),
    Technique("definition-of-done", definition_of_done.apply, tests_are_over),
    Technique("mutation", mutation.apply, mutation.applies),
]
