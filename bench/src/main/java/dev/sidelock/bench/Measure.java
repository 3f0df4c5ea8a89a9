package dev.sidelock.bench;

import dev.sidelock.testing.Child;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.stream.Stream;

/** What the kernel knows of a child process. */
final class Measure {
  private Measure() {}

  /** Summed over its threads. */
  static double cpuMicros(Child child) {
    try (Stream<Path> threads = Files.list(proc(child).resolve("task"))) {
      return threads.mapToLong(thread -> firstNumber(thread.resolve("schedstat"), "")).sum() / 1e3;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static double residentMegabytes(Child child) {
    return firstNumber(proc(child).resolve("status"), "VmRSS:") * 1024 / 1e6;
  }

  static void sleep(Duration time) {
    try {
      Thread.sleep(time.toMillis());
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  private static Path proc(Child child) {
    return Path.of("/proc/" + child.process().pid());
  }

  private static long firstNumber(Path file, String label) {
    try {
      return numberAfter(label, Files.readString(file));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static long numberAfter(String label, String text) {
    return Long.parseLong(
        text.substring(text.indexOf(label) + label.length()).strip().split("\\s")[0]);
  }
}
