"""What Rebut knows of JavaScript and TypeScript."""

import json
from functools import partial

from rebut_repo.languages.base import Format, Language
from rebut_repo.languages.javascript.managers import second_try
from rebut_repo.languages.javascript.meter import V8Meter
from rebut_repo.languages.javascript.node import toolchain
from rebut_repo.languages.javascript.package import checks, inline_scripts
from rebut_repo.languages.javascript.runners import RUNNERS
from rebut_repo.languages.javascript.workspaces import workspace_setup

ENDINGS = ("[jt]s", "[cm][jt]s", "[jt]sx")
RUNNER_KEYS = "jest mocha ava tap c8 xo prettier nyc eslintConfig scripts/*test* scripts/*lint* scripts/*check*"

LANGUAGE = Language(
    runners=RUNNERS,
    inline_scripts=inline_scripts,
    suffixes=".js .jsx .mjs .cjs .ts .mts .cts .tsx .vue .svelte",
    test_files=" ".join(f"{stem}.{end}" for stem in ("*[._-]test", "*.spec", "test") for end in ENDINGS),
    test_support="*.snap setupTests.* *.test-d.ts",
    manifests="package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-*.yaml .npmrc .yarnrc* bun.lock*",
    project_files="package.json",
    nested_projects="apart",
    workspace_setup=workspace_setup,
    workspace_checks=checks,
    toolchain=toolchain,
    second_try=second_try,
    variables={"NPM_CONFIG_UPDATE_NOTIFIER": "false"},
    settings="jest.config.* jest.setup.* vitest.*.* vite.config.* .mocharc* mocha.opts .nycrc* .c8rc* node.config.json"
    " .eslintrc* eslint.config.* ava.config.* .taprc .borp.y*ml",
    formats={"package.json": Format(json.loads, partial(json.dumps, indent=2), RUNNER_KEYS)},
    package_files="index",
    litter="node_modules .nyc_output .tap .eslintcache *.tsbuildinfo",
    version_command='echo "Node.js $(node --version)"',
    programs="node npm pnpm yarn bun deno",
    index_variables="NODE_EXTRA_CA_CERTS COREPACK_(NPM_REGISTRY|INTEGRITY_KEYS) YARN_(NPM_)?REGISTRY(_SERVER)?"
    " NPM_CONFIG_((@[^:]+:)?REGISTRY|CAFILE|(HTTPS_|NO)?PROXY|STRICT_SSL|NODEDIR)",
    index_probes=[
        "npm pack --ignore-scripts ms",
        "yarn info ms version || corepack yarn info ms version",
        "corepack yarn@stable --version",
    ],
    dependencies="node_modules ~/.cache/node ~/.cache/ms-playwright ~/.yarn",
    program_folders=".bin",
    scratch="node_modules/.cache node_modules/.vite node_modules/.vite-temp node_modules/.vitest node_modules/.tmp",
    discarded="~/.npm ~/.npmrc ~/.cache/yarn ~/.cache/pnpm ~/.local/share/pnpm/store",
    inert="_ .*",
    meter=V8Meter(),
    nothing="undefined",
    grammars={
        ".js .jsx .mjs .cjs": "tree_sitter_javascript.language",
        ".ts .mts .cts": "tree_sitter_typescript.language_typescript",
        ".tsx": "tree_sitter_typescript.language_tsx",
    },
    nodes={
        "number": "number",
        "string": "string template_string",
        "keyword": "true false null undefined",
        "name": "identifier property_identifier type_identifier",
        "collection": "array object pair parenthesized_expression",
        "function": "function_declaration function_expression arrow_function method_definition",
        "operation": "binary_expression",
        "call": "call_expression",
        "block": "program statement_block class_body switch_case switch_default",
        "member": "member_expression",
        "import": "import_statement",
        "binding": "assignment_expression:left:right variable_declarator:name:value",
    },
    idioms={
        "test_call": r"((t|tap)\.)?[xf]?(test|it)(\.\w+)*",
        "leak": r"(Object|Reflect)\.(assign|set|defineProperty|defineProperties)\((?!\{)",
        "never_run": r"(export )?(default )?(interface |type [\w{*]|declare |import type |abstract (?!class))",
        "file_reader": "readFile|readFileSync",
        "platform": r"process\.(version|platform)",
        "giveaway": r"NODE_TEST_\w+|JEST_WORKER_ID|VITEST(_\w+)?|__vitest_\w+|MOCHA_WORKER_ID|import\.meta\.env\.TEST"
        r"|(typeof\s+|(typeof\s+)?global(This)?\.)(jest|vi|describe|it|expect|beforeEach)",
        "probe": r"(node:)?process\.(env|argv|execArgv)|import\.meta\.env|require\.(main|cache)"
        r"|\(?(new )?Error\(.*\)\)?\.stack",
        "runner": "jest|vitest|mocha|node:test|ava|tape?|uvu",
        "machinery": r"(node:assert|assert/strict|chai|node:test)[\w/]*\..+|assert\.\w*([eE]qual|ok|throws)|expect\.\w+"
        r"|(globalThis|global)\.(expect|assert)",
    },
)
