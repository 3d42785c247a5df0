package redis

import (
	"context"
	"time"
)

// forgetScript deletes our consumers that are idle and hold nothing. Deleting one drops its pending entries for good,
// so no read may come between the look and the deletion. One that was only quiet is made again by its next read.
const forgetScript = `
local group, ours, mark, idle = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
for _, fields in ipairs(redis.call('XINFO', 'CONSUMERS', KEYS[1], group)) do
	local c = {}
	for i = 1, #fields, 2 do c[fields[i]] = fields[i + 1] end
	if c.pending == 0 and c.idle > idle and c.name:sub(1, #ours) == ours and c.name:sub(1, #mark) ~= mark then
		redis.call('XGROUP', 'DELCONSUMER', KEYS[1], group, c.name)
	end
end
return 0`

// forgetDeparted keeps the group from growing by a consumer for each replica that there has ever been.
func (s *session) forgetDeparted(ctx context.Context) error {
	if time.Now().Before(s.forgetAt) {
		return nil
	}
	s.forgetAt = time.Now().Add(s.claimAfter)
	err := s.reader.Do(ctx, s.reader.B().Eval().Script(forgetScript).Numkeys(1).Key(s.key).
		Arg(s.group, consumerPrefix, epochPrefix, millis(s.claimAfter)).Build()).Error()
	if hasCode(err, "") {
		// A user need not be allowed to run scripts, and each refusal goes in the server's ACL log.
		s.forgetAt = time.Now().Add(24 * time.Hour)
		return nil
	}
	return err
}
