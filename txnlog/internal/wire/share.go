package wire

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
	"time"
)

// shareOp is the request for the owner's shared memory, among the numbers of package owner. Its answer is a Status
// and, unless that has an error, a descriptor.
const shareOp = 14

func (s *Server) share(conn *net.UnixConn) error {
	file, err := s.handler.Share()
	if err != nil {
		return send(conn, refusal(Status{}, err))
	}
	if err := conn.SetWriteDeadline(time.Now().Add(sendWithin)); err != nil {
		return err
	}
	_, _, err = conn.WriteMsgUnix(frame([]byte{emptyMap}), syscall.UnixRights(int(file.Fd())), nil)
	return err
}

// Share returns the owner's shared memory. It makes one attempt, on a connection of its own.
func (c *Client) Share(ctx context.Context) (*os.File, error) {
	request, err := Encode(Header{Op: shareOp}, struct{}{})
	if err != nil {
		return nil, err
	}
	conn, err := dial(c.Dir)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, c.Timeout/10) // a silent owner is for the next call to wait for
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := conn.Write(frame(request)); err != nil {
		return nil, err
	}
	control := make([]byte, syscall.CmsgSpace(4)) // for one descriptor
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1024), control)
	if err != nil {
		return nil, err
	}
	if messages, _ := syscall.ParseSocketControlMessage(control[:n]); len(messages) == 1 {
		if fds, _ := syscall.ParseUnixRights(&messages[0]); len(fds) > 0 {
			return os.NewFile(uintptr(fds[0]), "tarn"), nil
		}
	}
	return nil, errors.New("the owner shares no memory")
}
