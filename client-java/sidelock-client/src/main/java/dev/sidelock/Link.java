package dev.sidelock;

import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/**
 * One connection. It never blocks in the channel, because an interrupt there would close it and so
 * free every lock of the process.
 *
 * <p>One thread at a time reads, and one writes. Both do so outside the session's lock, which
 * guards the outbox and the turn to write.
 */
final class Link {
  final Outbox outbox = new Outbox();

  private final SocketChannel channel;
  private final Selector selector;
  private final SelectionKey key;
  private final Inbox inbox = new Inbox();
  private final List<Reply> replies = new ArrayList<>();

  private final ByteBuffer outgoing = ByteBuffer.allocateDirect(64 << 10);
  private final ReentrantLock writeLock = new ReentrantLock();
  private boolean writerChosen;
  private long written;
  private volatile boolean stalled;
  private volatile IOException writeFailure;

  private Link(SocketChannel channel, Selector selector) throws IOException {
    this.channel = channel;
    this.selector = selector;
    key = channel.register(selector, SelectionKey.OP_READ);
  }

  static Link connect(SocketPath socket) throws IOException {
    socket.checkOwner();
    SocketChannel channel = SocketChannel.open(StandardProtocolFamily.UNIX);
    try {
      channel.configureBlocking(false);
      // A Unix socket connects at once, or fails because its backlog is full.
      if (!channel.connect(UnixDomainSocketAddress.of(socket.path()))) {
        throw new IOException("it accepts no connection");
      }
      return new Link(channel, Selector.open());
    } catch (IOException e) {
      channel.close();
      throw e;
    }
  }

  /** The replies that have arrived, in a list that the next call reuses. */
  List<Reply> read() throws IOException {
    replies.clear();
    IOException failure = writeFailure;
    int count = channel.read(inbox.space());
    if (count > 0) {
      inbox.takeWholeFrames(replies);
    } else if (count < 0) {
      throw new EOFException("the daemon closed the connection");
    } else if (failure != null) {
      throw failure;
    }
    return replies;
  }

  /** Waits for something to read, room for a stalled write, a wake-up or an interrupt. */
  void await(long nanos) throws IOException {
    try {
      selector.select(ready -> {}, TimeUnit.NANOSECONDS.toMillis(Math.max(0, nanos)) + 1);
    } catch (ClosedSelectorException | CancelledKeyException e) {
      throw new IOException("the client is closed", e);
    }
  }

  void wakeReader() {
    selector.wakeup();
  }

  boolean isStalled() {
    return stalled;
  }

  /** If true, the caller must {@link #write} until {@link #continueWriting} says otherwise. */
  boolean beginWriting() {
    if (writerChosen || writeFailure != null) {
      return false;
    }
    outbox.moveTo(outgoing);
    writerChosen = outgoing.position() > 0;
    return writerChosen;
  }

  boolean continueWriting() {
    writerChosen = false;
    return !stalled && beginWriting();
  }

  void write() {
    writeLock.lock();
    try {
      if (writeFailure == null) {
        written += channel.write(outgoing.flip());
        setStalled(outgoing.hasRemaining());
        outgoing.compact();
      }
    } catch (IOException | CancelledKeyException e) {
      // The reader ends the link, once it has read what the daemon sent before.
      writeFailure = new IOException("the daemon closed the connection", e);
      wakeReader();
    } finally {
      writeLock.unlock();
    }
  }

  /** Returns how many bytes were ever written. The socket stays open. */
  long stopWriting() {
    writeLock.lock();
    try {
      writeFailure = new IOException("the connection has ended");
      return written;
    } finally {
      writeLock.unlock();
    }
  }

  void close() {
    // A registered channel keeps its descriptor until its selector lets go.
    for (Closeable part : List.of(selector, channel)) {
      try {
        part.close();
      } catch (IOException e) {
        Session.LOG.log(Level.WARNING, "cannot close the connection to sidelock", e);
      }
    }
  }

  private void setStalled(boolean full) {
    if (full != stalled) {
      stalled = full;
      key.interestOps(SelectionKey.OP_READ | (full ? SelectionKey.OP_WRITE : 0));
      wakeReader();
    }
  }
}
