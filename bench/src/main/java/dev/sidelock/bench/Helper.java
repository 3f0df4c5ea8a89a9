package dev.sidelock.bench;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;

/** A child process that reports on its output, and ends when its input closes with this JVM. */
final class Helper {
  private final Process process;
  private final BufferedReader output;

  private Helper(List<String> program, Object... arguments) {
    Stream<String> command =
        Stream.concat(program.stream(), Stream.of(arguments).map(String::valueOf));
    try {
      process =
          new ProcessBuilder(command.toList())
              .redirectError(ProcessBuilder.Redirect.INHERIT)
              .start();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    output = process.inputReader();
  }

  static Helper nativePart(Object... arguments) {
    Path program = Path.of(System.getenv("SIDELOCK_BENCH_BIN"));
    return new Helper(List.of(program.toString()), arguments);
  }

  static Helper java(Class<?> main, Object... arguments) {
    String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
    return new Helper(
        List.of(java, "-cp", System.getProperty("java.class.path"), main.getName()), arguments);
  }

  String readLine() {
    try {
      return Objects.requireNonNull(output.readLine(), "the helper ended");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  double[] readNumbers() {
    return Stream.of(readLine().split(" ")).mapToDouble(Double::parseDouble).toArray();
  }

  ProcessHandle handle() {
    return process.toHandle();
  }

  void signal(String name) throws IOException, InterruptedException {
    if (process.isAlive()) {
      new ProcessBuilder("sh", "-c", "kill -s " + name + " " + process.pid()).start().waitFor();
    }
  }

  /** SIGKILL. */
  void kill() {
    process.toHandle().destroyForcibly();
  }

  void closeInput() throws IOException {
    process.getOutputStream().close();
  }
}
