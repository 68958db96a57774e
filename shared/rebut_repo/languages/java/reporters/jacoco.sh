# Usage: jacoco.sh CLASSES COMMAND. With no classes, the build starts JaCoCo's agent itself.
here=$(dirname "$0") packed=/usr/share/java/org.jacoco.agent.jar
newest() { printf '%s\n' ~/.m2/repository/$1/*/*[0-9].jar | sort -V | tail -n 1; }
jars=$(newest org/jacoco/org.jacoco.core):$(newest org/ow2/asm/asm):$(newest org/ow2/asm/asm-tree):$(newest org/ow2/asm/asm-commons)
[ -f "${jars%%:*}" ] || jars=/usr/share/java/org.jacoco.core.jar:/usr/share/java/asm-all.jar
[ -f "${jars%%:*}" ] || exec bash -c "$2"

if [ -n "$1" ] && [ -f $packed ] && (cd "$here" && jar xf $packed jacocoagent.jar); then
  JAVA_TOOL_OPTIONS="${JAVA_TOOL_OPTIONS-} '-javaagent:$here/jacocoagent.jar=destfile=$here/jacoco.exec,includes=$1'" bash -c "$2"
else
  bash -c "$2"
fi
status=$?
java -XX:TieredStopAtLevel=1 -cp "$jars" "$here/Lines.java" "$here" >/dev/null 2>&1
exit $status
