package lab_test

import (
	"context"
	"fmt"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim/lab"
)

// account adds each deposit that it is sent.
type account struct{ balance int }

func (a *account) Receive(_ protocol.Env[int], _ protocol.ID, deposit int) { a.balance += deposit }

func Example() {
	bank := lab.System[int, *account]{
		Names: []string{"bank", "customer"},
		Boot: func(env protocol.Env[int]) *account {
			if env.Self() == 1 {
				env.Send(0, 100)
			}
			return &account{}
		},
		Properties: []lab.Property[*account]{lab.Always("no money is made", func(s *lab.State[*account]) error {
			if balance := s.Processes[0].balance; balance > 100 {
				return s.Blamef(0, "holds %d", balance)
			}
			return nil
		})},
	}
	report := bank.Explore(context.Background(), lab.Budget{Duplicates: 1})
	fmt.Println(report.Err())
	// Output:
	// safety is violated: bank holds 200
	//   1. bank receives a copy of 100 from customer
	//   2. bank receives 100 from customer
}
