package dev.sidelock.testing;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Stream;

/** A child process with a scratch folder and a log. It is killed on close, or when the JVM ends. */
public class Child implements AutoCloseable {
  private final Path folder;
  private final Thread reaper = new Thread(this::kill);
  private volatile Process process;

  Child() {
    try {
      folder = Files.createTempDirectory("sidelock-test");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    Runtime.getRuntime().addShutdownHook(reaper);
  }

  /** Runs a class of this JVM's class path as a client of {@code daemon}. */
  public static Child java(Daemon daemon, Class<?> main, String... arguments) {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(List.of("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"));
    command.addAll(List.of("-cp", System.getProperty("java.class.path"), main.getName()));
    command.addAll(List.of(arguments));
    Child child = new Child();
    child.spawn(command, daemon.socket(), () -> true);
    return child;
  }

  /** Lives as long as this object. */
  public Path folder() {
    return folder;
  }

  public Process process() {
    return process;
  }

  /** All that it has printed. */
  public String log() {
    try {
      return Files.readString(folder.resolve("log"));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** SIGTERM, and waits for its end. */
  public void stop() {
    process.destroy();
    awaitExit();
  }

  /** SIGKILL, and waits for its end. */
  public void kill() {
    if (process != null) {
      process.destroyForcibly();
      awaitExit();
    }
  }

  /** Returns its exit status. */
  public int awaitExit() {
    Await.eventually("the process has ended", () -> !process.isAlive());
    return process.exitValue();
  }

  /** SIGSTOP. */
  public void pause() {
    signal("STOP");
    Path stat = Path.of("/proc/" + process.pid() + "/stat");
    Await.eventually("the process has stopped", () -> Files.readString(stat).contains(") T "));
  }

  /** SIGCONT. */
  public void resume() {
    signal("CONT");
  }

  @Override
  public void close() {
    kill();
    Runtime.getRuntime().removeShutdownHook(reaper);
    try (Stream<Path> files = Files.walk(folder)) {
      for (Path file : files.sorted(Comparator.reverseOrder()).toList()) {
        Files.delete(file);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  void spawn(List<String> command, Path socket, Callable<Boolean> ready) {
    ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
    builder.redirectOutput(ProcessBuilder.Redirect.appendTo(folder.resolve("log").toFile()));
    builder.environment().keySet().removeIf(name -> name.startsWith("SIDELOCK_"));
    if (socket != null) {
      builder.environment().put("SIDELOCK_SOCKET", socket.toString());
    }
    try {
      process = builder.start();
    } catch (IOException e) {
      throw new UncheckedIOException("cannot start " + command + "; tests/run provides it", e);
    }
    Await.eventually(command.get(0) + " is ready", () -> ready.call() || failIfEnded());
  }

  /** Runs a command to its end, and returns what it printed. */
  static String output(List<String> command) {
    try {
      Process run = new ProcessBuilder(command).redirectErrorStream(true).start();
      String output = new String(run.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
      if (run.onExit().join().exitValue() != 0) {
        throw new AssertionError(command + " failed: " + output);
      }
      return output.strip();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private boolean failIfEnded() {
    if (!process.isAlive()) {
      throw new AssertionError("the process ended at start:\n" + log());
    }
    return false;
  }

  private void signal(String name) {
    // Once it has ended, the pid may be another process's.
    if (process.isAlive()) {
      output(List.of("sh", "-c", "kill -s " + name + " " + process.pid()));
    }
  }
}
