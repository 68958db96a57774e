"""What Rebut knows of Rust."""

import tomllib

import tomli_w

from rebut_repo.languages.base import Format, Language
from rebut_repo.languages.rust.meter import LlvmMeter
from rebut_repo.languages.rust.outline import TEST_MARKER, outline
from rebut_repo.languages.rust.runner import CargoTest
from rebut_repo.languages.rust.toolchain import toolchain

LANGUAGE = Language(
    runners=[CargoTest()],
    suffixes=".rs",
    test_files="tests.rs *_test.rs *_tests.rs",
    outline=outline,
    manifests="Cargo.toml Cargo.lock rust-toolchain rust-toolchain.toml",
    project_files="Cargo.toml",
    settings="nextest.toml",
    formats={"Cargo.toml": Format(tomllib.loads, tomli_w.dumps, "test lints workspace/lints")},
    package_files="mod",
    litter=" ".join(f"**/target/{name}" for name in ("debug", "release", "tmp", "CACHEDIR.TAG", ".rustc_info.json")),
    version_command="rustc --version",
    programs="cargo rustc llvm-cov",
    toolchain=toolchain,
    stores="RUSTUP_HOME=.rustup",
    variables={"RUSTUP_AUTO_INSTALL": "0"},
    index_variables="CARGO_REGISTRIES_[A-Z_]+_(INDEX|PROTOCOL) CARGO_HTTP_(CAINFO|TIMEOUT)",
    index_probes=["cargo init --name probe && cargo add itoa && cargo fetch"],
    dependencies="~/.cargo/registry ~/.cargo/git",
    row=r"(.*\.rs::.*)::case_\d+\w*$",
    meter=LlvmMeter(),
    grammars={".rs": "tree_sitter_rust.language"},
    nodes={
        "number": "integer_literal float_literal",
        "string": "string_literal raw_string_literal",
        "keyword": "boolean_literal",
        "name": "identifier field_identifier type_identifier",
        "collection": "array_expression tuple_expression tuple_pattern match_pattern",
        "function": "function_item closure_expression",
        "operation": "binary_expression",
        "call": "call_expression macro_invocation",
        "block": "declaration_list match_block",
        "member": "field_expression scoped_identifier",
        "import": "use_declaration",
        "binding": "let_declaration:pattern:value const_item:name:value assignment_expression:left:right",
        "comment": "line_comment block_comment",
        "annotation": "attribute_item",
        "group": "mod_item",
        "branch": "if_expression",
        "case": "match_arm",
        "return": "return_expression",
        "droppable": "use_declaration",
        "droppable_list": "use_list",
    },
    idioms={
        "test_marker": TEST_MARKER,
        "helper": r"\bfn\s",
        "file_reader": "include_str|include_bytes|read_to_string",
        "giveaway": r"(?s:(cfg!\((.*[(,\s])?|#\[cfg\((.*not\((any\()?)?)test\s*[,)].*)|RUST_TEST_\w+"
        r"|NEXTEST\w*|CARGO_TARGET_TMPDIR",
        "probe": r"(std::)?(env::(args|var|var_os|current_exe)|thread::current)|(\w+::)*Backtrace::\w*capture",
        "runner": "nextest|libtest",
    },
)
