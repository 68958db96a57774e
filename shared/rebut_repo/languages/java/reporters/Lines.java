// Logs which of the watched lines ran, from the data that JaCoCo's agents left.
import java.nio.file.*;
import java.util.*;
import java.util.stream.*;
import org.jacoco.core.analysis.*;
import org.jacoco.core.tools.ExecFileLoader;

class Lines {
  public static void main(String[] arguments) throws Exception {
    Path here = Path.of(arguments[0]);
    List<Path> files = Stream.concat(Files.walk(Path.of(Files.readString(here.resolve("root")))), Files.list(here))
        .filter(Files::isRegularFile).collect(Collectors.toList());
    ExecFileLoader data = new ExecFileLoader();
    for (Path file : files) if (file.toString().endsWith(".exec")) data.load(file.toFile());
    if (data.getSessionInfoStore().isEmpty()) return;

    List<String> rows = Files.readAllLines(here.resolve("watched")), log = new ArrayList<>();
    for (int number = 0; number < rows.size(); number++) {
      String[] row = rows.get(number).split("\t", 2);
      String name = Path.of(row[1]).getFileName().toString(), stem = name.substring(0, name.lastIndexOf('.'));
      CoverageBuilder found = new CoverageBuilder();
      for (Path file : files) {
        if (file.getFileName().toString().startsWith(stem) && file.toString().endsWith(".class")) {
          new Analyzer(data.getExecutionDataStore(), found).analyzeAll(file.toFile());
        }
      }
      ISourceFileCoverage source = found.getSourceFiles().stream()
          .filter(each -> row[1].endsWith(each.getPackageName() + "/" + each.getName())).findAny().orElse(null);
      if (source == null || !found.getNoMatchClasses().isEmpty()) {
        log.add("doubt\t" + number + "\t\tJaCoCo does not find the classes that ran.");
        continue;
      }
      log.add("load\t" + number + "\t\t");
      for (String line : row[0].split(" ")) {
        int status = source.getLine(Integer.parseInt(line)).getStatus();
        if (status != ICounter.NOT_COVERED) log.add((status == ICounter.EMPTY ? "void\t" : "ran\t") + number + "\t" + line + "\t");
      }
    }
    Files.write(here.resolve("log"), log);
  }
}
