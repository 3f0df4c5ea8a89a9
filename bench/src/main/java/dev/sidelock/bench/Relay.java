package dev.sidelock.bench;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;

/**
 * A cycle's two trips to Redis by way of another process, which does nothing else. It shows what
 * the hops and Redis alone cost. Each cycle has a fresh key there, and waits inside this JVM.
 */
final class Relay implements Locks, AutoCloseable {
  private final Object[] monitors = Stream.generate(Object::new).limit(1 << 16).toArray();

  /** The latest first, so that few of the relay's threads are in use and those stay warm. */
  private final Deque<SocketChannel> idle = new ConcurrentLinkedDeque<>();

  private final AtomicLong cycles = new AtomicLong();
  private final Path socket;
  private final Helper process;

  Relay(int redisPort) throws IOException {
    socket = Files.createTempDirectory("sidelock-bench").resolve("relay.sock");
    process = Helper.nativePart("relay", socket, redisPort);
    process.readLine();
  }

  ProcessHandle process() {
    return process.handle();
  }

  @Override
  public void run(List<String> keys, Runnable work) {
    long key = cycles.incrementAndGet();
    ask('L', key);
    synchronized (monitors[Math.floorMod(keys.hashCode(), monitors.length)]) {
      work.run();
    }
    ask('U', key);
  }

  private void ask(char verb, long key) {
    try {
      SocketChannel channel = idle.pollFirst();
      if (channel == null) {
        channel = SocketChannel.open(UnixDomainSocketAddress.of(socket));
      }
      channel.write(ByteBuffer.allocate(9).put((byte) verb).putLong(key).flip());
      ByteBuffer reply = ByteBuffer.allocate(1);
      if (channel.read(reply) < 0 || reply.get(0) != 1) {
        throw new IOException("the relay failed");
      }
      idle.addFirst(channel);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void close() {
    process.kill();
    try {
      for (SocketChannel channel : idle) {
        channel.close();
      }
      Files.delete(socket);
      Files.delete(socket.getParent());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
