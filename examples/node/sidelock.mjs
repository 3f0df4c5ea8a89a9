// A sidelock client. As a program it counts under a lock: node sidelock.mjs KEY FILE N.

import { existsSync, lstatSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { fileURLToPath } from "node:url";
import { decode, encode } from "@msgpack/msgpack";

/**
 * @typedef {Record<string, bigint>} Tokens
 * @typedef {{ event?: string, ok: boolean, error: string, message: string,
 *   grant: number | bigint, tokens: Record<string, number | bigint> }} Reply
 */

// A token does not fit a double.
const options = { useBigInt64: true };

/**
 * Holds the keys while `work` runs, and gives it their tokens. A loss is thrown at its end.
 * A refusal's `code` is stable: busy, unavailable, lost, and so on.
 * @template T
 * @param {string[]} keys
 * @param {number} waitMs
 * @param {(tokens: Tokens) => T | Promise<T>} work
 * @returns {Promise<T>}
 */
export async function withLock(keys, waitMs, work) {
  // One connection for each lock, so closing it frees the keys however the work ends.
  const socket = connect(socketPath());
  const replies = readReplies(socket);
  /** @type {(request: object) => Promise<Reply>} */
  const call = async (request) => {
    const [length, body] = [Buffer.alloc(4), encode({ id: 1, ...request }, options)];
    length.writeUInt32BE(body.length);
    socket.write(Buffer.concat([length, body]));
    const { value: reply } = await replies.next();
    if (!reply) throw new Error("the daemon closed the connection");
    if (!reply.ok) throw Object.assign(new Error(reply.message), { code: reply.error });
    return reply;
  };
  try {
    await call({ op: "hello", version: 1, client: "node" });
    const { grant, tokens } = await call({ op: "acquire", keys, wait_ms: BigInt(waitMs) });
    const result = await work(Object.fromEntries(keys.map((key) => [key, BigInt(tokens[key])])));
    await call({ op: "release", grant });
    return result;
  } finally {
    socket.destroy();
  }
}

/**
 * @param {AsyncIterable<Buffer>} socket
 * @returns {AsyncGenerator<Reply, undefined>}
 */
async function* readReplies(socket) {
  let input = Buffer.alloc(0);
  for await (const chunk of socket) {
    input = Buffer.concat([input, chunk]);
    while (input.length >= 4 && input.length >= 4 + input.readUInt32BE()) {
      const end = 4 + input.readUInt32BE();
      const reply = /** @type {Reply} */ (decode(input.subarray(4, end), options));
      input = input.subarray(end);
      if (!reply.event) yield reply;
    }
  }
}

/** @returns {string} */
function socketPath() {
  const { SIDELOCK_SOCKET, XDG_RUNTIME_DIR } = process.env;
  if (SIDELOCK_SOCKET) return SIDELOCK_SOCKET;
  if (existsSync("/run/sidelock/")) return "/run/sidelock/sidelock.sock";
  if (XDG_RUNTIME_DIR) return `${XDG_RUNTIME_DIR}/sidelock/sidelock.sock`;
  const uid = process.geteuid?.();
  const folder = `/tmp/sidelock-${uid}`;
  if (lstatSync(folder).uid !== uid) throw new Error(`${folder} belongs to another user`);
  return `${folder}/sidelock.sock`;
}

const [, program = "", key, file, times] = process.argv;
if (existsSync(program) && realpathSync(program) === fileURLToPath(import.meta.url)) {
  if (!/^\d+$/.test(times)) throw new Error("usage: node sidelock.mjs KEY FILE N");
  for (let done = 0; done < Number(times); done++) {
    await withLock([key], -1, () => {
      writeFileSync(file, `${BigInt(readFileSync(file, "utf8")) + 1n}\n`);
    });
  }
}
