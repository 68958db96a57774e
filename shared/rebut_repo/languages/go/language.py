"""What Rebut knows of Go."""

from rebut_repo.languages.base import Language
from rebut_repo.languages.go.meter import GoMeter
from rebut_repo.languages.go.runner import GoTest

LANGUAGE = Language(
    runners=[GoTest()],
    suffixes=".go",
    test_files="*_test.go",
    manifests="go.mod go.sum go.work go.work.sum",
    project_files="go.mod",
    nested_projects="apart",
    settings=".golangci.*",
    version_command="go version",
    programs="go",
    index_variables="GO(PROXY|SUMDB|PRIVATE|NOPROXY|NOSUMDB)",
    index_probes=["go mod download rsc.io/quote@latest"],
    dependencies="~/go",
    program_folders="~/go/bin",
    inert="vendor",
    row=r"(.*::(?:Test|Fuzz)\w*)/",
    package_tests="(Test|Example|Fuzz)[^:]*",
    meter=GoMeter(),
    grammars={".go": "tree_sitter_go.language"},
    nodes={
        "number": "int_literal float_literal",
        "string": "interpreted_string_literal raw_string_literal",
        "keyword": "true false nil",
        "name": "identifier field_identifier type_identifier package_identifier",
        "collection": "expression_list composite_literal literal_value literal_element keyed_element",
        "function": "function_declaration method_declaration func_literal",
        "operation": "binary_expression",
        "call": "call_expression",
        "block": "source_file block statement_list",
        "member": "selector_expression",
        "import": "import_spec",
        "binding": "assignment_statement:left:right short_var_declaration:left:right const_spec:name:value"
        " var_spec:name:value",
    },
    idioms={
        "test_function": "Test.*",
        "file_reader": "ReadFile",
        "platform": "GOOS",
        "giveaway": r"testing\.(Testing|Short|Verbose)|-?test\.(v|run|timeout|paniconexit0)",
        "probe": r"os\.(Args|Getenv|LookupEnv|Environ|Executable)|runtime\.(Callers?|Stack)|debug\.Stack|flag\.Lookup",
    },
)
