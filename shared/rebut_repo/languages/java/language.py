"""What Rebut knows of Java and Kotlin. Groovy's and Scala's tests run in the same builds, but are not read."""

from rebut_repo.languages.base import Language
from rebut_repo.languages.java.gradle import Gradle
from rebut_repo.languages.java.jdks import toolchain
from rebut_repo.languages.java.maven import Maven
from rebut_repo.languages.java.meter import JacocoMeter

BUILT = {
    "target": "classes test-classes generated-sources generated-test-sources maven-status maven-archiver "
    "surefire-reports *.jar *.exec",
    "build": "classes/java classes/kotlin generated/sources kotlin/compile* libs/*.jar reports/problems reports/tests "
    "resources/main resources/test test-results tmp",
}

LANGUAGE = Language(
    runners=[Maven(), Gradle()],
    suffixes=".java .kt .groovy .scala",
    test_files="*Test.java *Tests.java *Test.kt *Tests.kt",
    source_folders=r"(^|/)src/(main|\w+Main)/",
    test_folders=r"(^|/)src/(test|it|test[A-Z]\w*|\w+Test)/",
    manifests="pom.xml maven.config jvm.config *.gradle *.gradle.kts gradle.properties *.versions.toml *.lockfile"
    " maven-wrapper.properties gradle-wrapper.properties .java-version .sdkmanrc",
    project_files="pom.xml settings.gradle settings.gradle.kts build.gradle build.gradle.kts",
    settings="junit-platform.properties testng.xml checkstyle*.xml detekt.yml",
    litter=".gradle .kotlin " + " ".join(f"**/{top}/{name}" for top in BUILT for name in BUILT[top].split()),
    programs="java mvn gradle kotlinc",
    toolchain=toolchain,
    version_command="java -version",
    # Java takes the home folder from /etc/passwd.
    variables={"MAVEN_OPTS": "-Duser.home=~", "GRADLE_USER_HOME": "~/.gradle"},
    index_variables="MVNW_REPOURL",
    index_probes=["mvn -B org.apache.maven.plugins:maven-clean-plugin:help"],
    dependencies="~/.m2/repository ~/.m2/wrapper ~/.gradle/caches/modules-2/files-2.1",
    discarded="~/.gradle/daemon ~/.gradle/caches/build-cache-1 ~/.m2/build-cache",
    inert="maven-wrapper.jar",
    row=r"(.*\.(?:java|kt)::[^\[]*)\[",
    meter=JacocoMeter(),
    grammars={".java": "tree_sitter_java.language", ".kt": "tree_sitter_kotlin.language"},
    nodes={
        "number": "decimal_integer_literal hex_integer_literal decimal_floating_point_literal number_literal"
        " float_literal",
        "string": "string_literal multiline_string_literal",
        "keyword": "true false null_literal",
        "name": "identifier type_identifier",
        "collection": "array_initializer parenthesized_expression switch_label value_argument",
        "function": "method_declaration function_declaration lambda_expression",
        "operation": "binary_expression",
        "call": "method_invocation call_expression",
        "block": "program class_body constructor_body switch_block_statement_group",
        "member": "field_access navigation_expression",
        "binding": "assignment_expression:left:right variable_declarator:name:value",
        "comment": "line_comment block_comment",
        "group": "class_declaration",
        "branch": "if_expression",
        "case": "switch_rule switch_block_statement_group when_entry",
        "return": "return_expression",
        "droppable": "import_declaration import",
    },
    idioms={
        "test_marker": r"@([\w.]+\.)?(Test|ParameterizedTest|RepeatedTest|TestFactory|TestTemplate|Property)\b",
        "helper": r"\b(private|protected|static|abstract|fun)\s|@(Before|After|DataProvider)",
        "file_reader": "readString|readAllLines|readAllBytes|readText",
        "platform": r"java\.(specification\.)?version|Runtime\.version",
        "giveaway": r"surefire\.[\w.]+|org\.gradle\.test\.worker|org\.(junit|testng)\b[\w.]*",
        "probe": r"(?s:System\.get(Property|env)(\(.*\))?|.*\.getStackTrace\(\)|.*\.stackTrace|Class\.forName(\(.*\))?"
        r"|StackWalker\.getInstance(\(.*\))?)",
        "runner": "junit|surefire|testng",
    },
)
