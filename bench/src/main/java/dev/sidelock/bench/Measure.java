package dev.sidelock.bench;

import dev.sidelock.testing.Child;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;

/** Small tools that the parts share. */
final class Measure {
  private Measure() {}

  static double residentMegabytes(Child child) throws IOException {
    return megabytes("VmRSS:", child);
  }

  static double peakMegabytes(Child child) throws IOException {
    return megabytes("VmHWM:", child);
  }

  private static double megabytes(String field, Child child) throws IOException {
    Path status = Path.of("/proc/" + child.process().pid() + "/status");
    return numberAfter(field, Files.readString(status)) * 1024 / 1e6;
  }

  static void sleep(Duration time) {
    try {
      Thread.sleep(time.toMillis());
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  static <T> Future<T> inBackground(Callable<T> work) {
    FutureTask<T> task = new FutureTask<>(work);
    new Thread(task).start();
    return task;
  }

  static long numberAfter(String label, String text) {
    return Long.parseLong(
        text.substring(text.indexOf(label) + label.length()).strip().split("\\s")[0]);
  }
}
