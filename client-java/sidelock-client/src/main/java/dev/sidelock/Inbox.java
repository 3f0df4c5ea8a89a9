package dev.sidelock;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import org.msgpack.core.MessagePack;
import org.msgpack.core.MessagePackException;
import org.msgpack.core.MessageUnpacker;
import org.msgpack.core.buffer.ArrayBufferInput;

/** Cuts the bytes that arrive into replies. */
final class Inbox {
  private static final int USUAL_BYTES = 64 << 10;

  private final ArrayBufferInput frame = new ArrayBufferInput(new byte[0]);
  private final MessageUnpacker unpacker = MessagePack.newDefaultUnpacker(frame);
  private ByteBuffer bytes = ByteBuffer.allocate(USUAL_BYTES);

  /** Where to put what arrives. It always has room. */
  ByteBuffer space() {
    return bytes;
  }

  void takeWholeFrames(List<Reply> replies) throws IOException {
    bytes.flip();
    int needed = USUAL_BYTES;
    while (bytes.remaining() >= Integer.BYTES) {
      int length = bytes.getInt(bytes.position());
      if (length < 0 || length > Outbox.MAX_FRAME_BYTES) {
        throw new IOException("what listens there sent a frame of " + length + " bytes");
      }
      if (bytes.remaining() < Integer.BYTES + length) {
        needed = Math.max(needed, Integer.BYTES + length);
        break;
      }
      int body = bytes.position() + Integer.BYTES;
      replies.add(decode(body, length));
      bytes.position(body + length);
    }
    bytes = needed == bytes.capacity() ? bytes.compact() : ByteBuffer.allocate(needed).put(bytes);
  }

  private Reply decode(int offset, int length) throws IOException {
    frame.reset(bytes.array(), offset, length);
    unpacker.reset(frame);
    try {
      return Reply.read(unpacker);
    } catch (MessagePackException e) {
      throw new IOException("what listens there sent a frame that is not a reply", e);
    }
  }
}
