package dev.sidelock.bench;

import dev.sidelock.testing.Child;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The CPU time that processes use from now on, by the kernel's count for each thread. It leaves out
 * the thread that reads it, and a JVM's compilers, which a long-running app no longer pays for.
 */
final class CpuWatch {
  private final List<Long> pids;
  private final Map<Path, Long> before;

  private CpuWatch(List<Long> pids) {
    this.pids = pids;
    before = nanosByThread();
  }

  static CpuWatch of(List<? extends Child> children) {
    return new CpuWatch(children.stream().map(child -> child.process().pid()).toList());
  }

  static CpuWatch ofProcesses(List<ProcessHandle> processes) {
    return new CpuWatch(processes.stream().map(ProcessHandle::pid).toList());
  }

  static CpuWatch ofThisJvm() {
    return ofProcesses(List.of(ProcessHandle.current()));
  }

  double micros() {
    return nanosByThread().entrySet().stream()
            .mapToLong(thread -> thread.getValue() - before.getOrDefault(thread.getKey(), 0L))
            .sum()
        / 1e3;
  }

  private Map<Path, Long> nanosByThread() {
    Map<Path, Long> nanos = new HashMap<>();
    for (long pid : pids) {
      for (File folder : new File("/proc/" + pid + "/task").listFiles()) {
        Path thread = folder.toPath();
        try {
          if (!Files.readString(thread.resolve("comm")).contains("CompilerThre")
              && !Files.isSameFile(thread, Path.of("/proc/thread-self"))) {
            nanos.put(
                thread, Measure.numberAfter("", Files.readString(thread.resolve("schedstat"))));
          }
        } catch (IOException threadHasEnded) {
          continue;
        }
      }
    }
    return nanos;
  }
}
