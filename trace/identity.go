package trace

import "fmt"

// nameMessages adds the messages whose identities are in the events' texts, as
// [Format] describes. It returns a warning if that comes to nothing.
func (x *Execution) nameMessages(source string) (warning string) {
	e, _ := compile(source) // Format.check has compiled it
	type receipt struct{ send, host int }
	sends, received := map[string]int{}, map[receipt]bool{}
	known := make(map[[2]int]int, len(x.Messages))
	for i, m := range x.Messages {
		known[[2]int{m.Send, m.Receive}] = i
	}
	for i, event := range x.Events {
		m, err := e.re.FindStringMatch(event.Text)
		if err != nil {
			return fmt.Sprintf("%s:%d: the search for messages stopped: their pattern backtracks too much", event.File, event.Line)
		} else if m == nil {
			continue
		}
		id := m.String()
		if g := m.GroupByName("id"); g != nil {
			id = g.String()
		}
		send, sent := sends[id]
		if !sent {
			sends[id] = i
			continue
		}
		from := x.Events[send].Host
		if from == event.Host || received[receipt{send, event.Host}] || !x.inPast(send, i) {
			continue
		}
		received[receipt{send, event.Host}] = true
		named := Message{From: from, To: event.Host, Send: send, Receive: i, Label: id}
		if at, ok := known[[2]int{send, i}]; ok {
			x.Messages[at] = named
		} else {
			x.Messages = append(x.Messages, named)
		}
	}
	if len(received) == 0 {
		return fmt.Sprintf("no message was found by %s: it must match the same text where one is sent and where it is received", source)
	}
	return ""
}
