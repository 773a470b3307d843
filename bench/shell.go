package main

import (
	"context"
	"os/exec"
)

var shellSuite = suite{
	name: "shell",
	note: `An operation is a whole process, from its start to its exit: it connects to the leader of three members, locks, runs
true and unlocks. takt also starts a watchdog process.`,
	rows: []row{{
		name: "process", about: "takt lock x -- true, against etcdctl lock x true", must: 1,
		subject: contender{"takt", func(ctx context.Context, r *rig) (result, error) {
			c, err := r.takt(ctx)
			if err != nil {
				return result{}, err
			}
			return r.driveCommand(ctx, r.taktBinary, "lock", "--server", c.leader, "x", "--", "true")
		}},
		peers: []contender{{"etcd", func(ctx context.Context, r *rig) (result, error) {
			etcdctl, err := etcdctlProgram.build(ctx)
			if err != nil {
				return result{}, err
			}
			c, err := r.etcd(ctx)
			if err != nil {
				return result{}, err
			}
			return r.driveCommand(ctx, etcdctl, "lock", "--endpoints", c.leader, "x", "true")
		}}},
	}},
}

func (r *rig) driveCommand(ctx context.Context, program string, args ...string) (result, error) {
	return r.drive(ctx, 1, func(ctx context.Context, _ int) error {
		_, err := output(exec.CommandContext(ctx, program, args...))
		return err
	})
}
