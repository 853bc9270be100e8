package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluicedb/sluice/integration/internal/harness"
)

func subscribe(t *testing.T, n *harness.Node, command, name string) *harness.Conn {
	t.Helper()
	conn := n.Dial()
	wantText(t, command, conn.Do(command, name), strings.ToLower(command))
	return conn
}

// heard returns the last two words of a subscriber's next message: its channel and its text.
func heard(subscriber *harness.Conn) string {
	words := strings.Fields(subscriber.Reply())
	return words[len(words)-3] + " " + words[len(words)-1]
}

func expectHeard(t *testing.T, subscriber *harness.Conn, want ...string) {
	t.Helper()
	for _, message := range want {
		if got := heard(subscriber); got != message {
			t.Fatalf("a subscriber got %q, want %q", got, message)
		}
	}
}

func TestPubSubCountsAndReachesTheWholeCluster(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, harness.Disk, patient)
	byName, byPattern, byShard := subscribe(t, c[0], "SUBSCRIBE", "news"), subscribe(t, c[1], "PSUBSCRIBE", "n*"), subscribe(t, c[2], "SSUBSCRIBE", "news")
	for _, n := range c {
		expectPlay(t, "2 1 [news 1] 1 [news] [news 1] [news]",
			"PUBLISH news all;SPUBLISH news shard;PUBSUB NUMSUB news;PUBSUB NUMPAT;PUBSUB CHANNELS;PUBSUB SHARDNUMSUB news;PUBSUB SHARDCHANNELS", n)
		n.Expect("2", "EVAL", "return redis.call('PUBLISH', 'news', 'scripted')", 0)
		expectHeard(t, byName, "news all", "news scripted")
		expectHeard(t, byPattern, "news all", "news scripted")
		expectHeard(t, byShard, "news shard")
	}

	c[1].Kill()
	c[2].Await("0", "PUBSUB", "NUMPAT")
	c[1].Start()
	c[1].Await("[news 1]", "PUBSUB", "NUMSUB", "news")
	byName.Do("UNSUBSCRIBE")
	c.Await("[news 0]", "PUBSUB", "NUMSUB", "news")
}

func TestEachPublishersMessagesComeInOrderAndOnce(t *testing.T) {
	t.Parallel()
	c, turns := harness.StartCluster(t, 3, patient), harness.Rounds(600)
	subscriber := subscribe(t, c[2], "PSUBSCRIBE", "*")
	for _, n := range c {
		var pipeline strings.Builder
		for i := range turns {
			publish := []string{"PUBLISH", n.Name, fmt.Sprint(i)}
			switch i % 50 { // those are decided on another node
			case 10:
				pipeline.WriteString(harness.Encode(append([]string{"EVAL", "return redis.call(unpack(ARGV))", "0"}, publish...)...))
			case 20:
				pipeline.WriteString("MULTI\r\nSETNX k v\r\n" + harness.Encode(publish...) + "EXEC\r\n")
			default:
				pipeline.WriteString(harness.Encode(publish...))
			}
		}
		n.Dial().Send(pipeline.String())
	}
	next := map[string]int{}
	for range len(c) * turns {
		from, number, _ := strings.Cut(heard(subscriber), " ")
		if number != fmt.Sprint(next[from]) {
			t.Fatalf("message %s of %s came when %d was due", number, from, next[from])
		}
		next[from]++
	}
}

func TestAMessageWaitsForItsPublishersWrites(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2)
	meddlers := []*harness.Meddler{harness.Meddle(c[0]), harness.Meddle(c[1])}
	c.Start()
	subscriber, publisher := subscribe(t, c[1], "SUBSCRIBE", "changed"), c[0].Dial()
	c[0].Await("[changed 1]", "PUBSUB", "NUMSUB", "changed")
	for _, m := range meddlers {
		starve(m)
	}
	publisher.Do("SET", "k", "new")
	publisher.Do("PUBLISH", "changed", "k")
	subscribe(t, c[0], "SUBSCRIBE", "probe")
	c[1].Await("[probe 1]", "PUBSUB", "NUMSUB", "probe") // that has followed the message over one connection
	c[1].Expect("0", "EXISTS", "k")
	c[1].Expect("1", "PUBLISH", "changed", "meanwhile")
	expectHeard(t, subscriber, "changed meanwhile")
	for _, m := range meddlers {
		feed(m)
	}
	expectHeard(t, subscriber, "changed k")
	c[1].Expect("new", "GET", "k")
}

func TestASlowSubscriberIsCutOff(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2, patient)
	subscribe(t, c[1], "SUBSCRIBE", "news") // and never reads again
	reader, text := subscribe(t, c[1], "SUBSCRIBE", "news"), strings.Repeat("x", 1<<20)
	for sent := 0; c[0].Must("PUBLISH", "news", text) == "2"; sent++ {
		expectHeard(t, reader, "news "+text)
		if sent > 100 {
			t.Fatal("100 MiB wait for one subscriber")
		}
	}
	expectHeard(t, reader, "news "+text)
	c.Await("[news 1]", "PUBSUB", "NUMSUB", "news")
}

func TestKeyspaceNotificationsReachEveryNodeOnce(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, patient)
	c[0].Must("CONFIG", "SET", "notify-keyspace-events", "EA")
	var subscribers []*harness.Conn
	for _, n := range c {
		n.Await("map[notify-keyspace-events:AE]", "CONFIG", "GET", "notify-keyspace-events")
		subscribers = append(subscribers, subscribe(t, n, "PSUBSCRIBE", "__keyevent@0__:*"))
	}
	for _, n := range c {
		for _, step := range [][]string{
			{"RPUSH k v", "rpush"}, {"LPOP k", "lpop", "del"}, {"SET k v NX", "set"}, {"PEXPIRE k 200", "expire", "expired"}, {"INCR k", "incrby"}, {"DEL k", "del"},
		} {
			play(t, n, step[0], "")
			for _, subscriber := range subscribers {
				for _, event := range step[1:] {
					expectHeard(t, subscriber, "__keyevent@0__:"+event+" k")
				}
			}
		}
	}
}
