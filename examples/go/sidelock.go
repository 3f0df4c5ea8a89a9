// A sidelock client. As a program it counts under a lock: counter KEY FILE N.
package main

import (
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/vmihailenco/msgpack/v5"
)

// Reply is any frame from the daemon. As an error, its Word is stable: busy, lost, and so on.
type Reply struct {
	Event   string           `msgpack:"event"`
	OK      bool             `msgpack:"ok"`
	Word    string           `msgpack:"error"`
	Message string           `msgpack:"message"`
	Grant   uint64           `msgpack:"grant"`
	Tokens  map[string]int64 `msgpack:"tokens"`
}

func (reply Reply) Error() string { return reply.Word + ": " + reply.Message }

// WithLock holds the keys while work runs, and gives it their tokens. A loss is returned at its end.
func WithLock(keys []string, waitMs int64, work func(tokens map[string]int64) error) error {
	path, err := socketPath()
	if err != nil {
		return err
	}
	// One connection for each lock, so closing it frees the keys however the work ends.
	conn, err := net.Dial("unix", path)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := call(conn, map[string]any{"op": "hello", "version": 1, "client": "go"}); err != nil {
		return err
	}
	granted, err := call(conn, map[string]any{"op": "acquire", "keys": keys, "wait_ms": waitMs})
	if err != nil {
		return err
	}
	if err := work(granted.Tokens); err != nil {
		return err
	}
	_, err = call(conn, map[string]any{"op": "release", "grant": granted.Grant})
	return err
}

func call(conn net.Conn, request map[string]any) (Reply, error) {
	request["id"] = 1
	body, err := msgpack.Marshal(request)
	if err == nil {
		_, err = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	}
	for err == nil {
		var length uint32
		var reply Reply
		if err = binary.Read(conn, binary.BigEndian, &length); err == nil {
			err = msgpack.NewDecoder(io.LimitReader(conn, int64(length))).Decode(&reply)
		}
		if err == nil && reply.OK {
			return reply, nil
		} else if err == nil && reply.Event == "" {
			return reply, reply
		}
	}
	return Reply{}, fmt.Errorf("the connection to the daemon failed: %w", err)
}

func socketPath() (string, error) {
	if path := os.Getenv("SIDELOCK_SOCKET"); path != "" {
		return path, nil
	}
	if info, err := os.Stat("/run/sidelock"); err == nil && info.IsDir() {
		return "/run/sidelock/sidelock.sock", nil
	}
	if runtime := os.Getenv("XDG_RUNTIME_DIR"); runtime != "" {
		return runtime + "/sidelock/sidelock.sock", nil
	}
	folder := fmt.Sprintf("/tmp/sidelock-%d", os.Geteuid())
	info, err := os.Lstat(folder)
	if err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		err = fmt.Errorf("%s belongs to another user", folder)
	}
	return folder + "/sidelock.sock", err
}

func main() {
	times, err := strconv.Atoi(os.Args[len(os.Args)-1])
	if len(os.Args) != 4 || err != nil {
		log.Fatal("usage: counter KEY FILE N")
	}
	key, file := os.Args[1], os.Args[2]
	increment := func(map[string]int64) error {
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		count, err := strconv.Atoi(strings.TrimSpace(string(text)))
		if err != nil {
			return err
		}
		return os.WriteFile(file, []byte(fmt.Sprintln(count+1)), 0o666)
	}
	for i := 0; i < times; i++ {
		if err := WithLock([]string{key}, -1, increment); err != nil {
			log.Fatal(err)
		}
	}
}
