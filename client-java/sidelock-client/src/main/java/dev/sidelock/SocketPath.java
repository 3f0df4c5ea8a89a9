package dev.sidelock;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.Map;

/** Where the daemon listens. The path is picked once, so a client never moves to another daemon. */
record SocketPath(Path path, Integer requiredOwner) {
  private static final String FILE_NAME = "sidelock.sock";

  static SocketPath given(Path path) {
    return new SocketPath(path, null);
  }

  static SocketPath byDefault() {
    return byDefault(System.getenv(), Path.of("/"));
  }

  static SocketPath byDefault(Map<String, String> environment, Path root) {
    String named = environment.getOrDefault("SIDELOCK_SOCKET", "");
    if (!named.isEmpty()) {
      return given(Path.of(named));
    }
    Path system = root.resolve("run/sidelock");
    if (Files.isDirectory(system)) {
      return given(system.resolve(FILE_NAME));
    }
    String runtime = environment.getOrDefault("XDG_RUNTIME_DIR", "");
    if (!runtime.isEmpty()) {
      return given(Path.of(runtime, "sidelock", FILE_NAME));
    }
    int uid = ownUid();
    return new SocketPath(
        root.resolve("tmp/sidelock-" + Integer.toUnsignedString(uid)).resolve(FILE_NAME), uid);
  }

  /** Anyone can make a folder in /tmp and pose as the daemon, at any time. */
  void checkOwner() throws IOException {
    Path folder = path.getParent();
    if (requiredOwner != null
        && !requiredOwner.equals(
            Files.getAttribute(folder, "unix:uid", LinkOption.NOFOLLOW_LINKS))) {
      throw new IOException(folder + " belongs to another user, so set SIDELOCK_SOCKET");
    }
  }

  // UnixSystem says 0 for a user with no passwd entry, as is common in containers.
  private static int ownUid() {
    try {
      String status = Files.readString(Path.of("/proc/self/status"), StandardCharsets.ISO_8859_1);
      String ids = status.lines().filter(line -> line.startsWith("Uid:")).findFirst().orElseThrow();
      return Integer.parseUnsignedInt(ids.split("\t")[2]);
    } catch (IOException e) {
      throw new SidelockException("cannot find the default socket; set SIDELOCK_SOCKET", e);
    }
  }
}
