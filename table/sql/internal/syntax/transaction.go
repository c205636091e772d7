package syntax

// Begin is BEGIN or START TRANSACTION.
type Begin struct{ ReadOnly bool }

// Commit is COMMIT or END.
type Commit struct{}

// Rollback is ROLLBACK or ABORT.
type Rollback struct{}

func (*Begin) body()    {}
func (*Commit) body()   {}
func (*Rollback) body() {}

// begin takes a transaction's modes. Every level of isolation that it accepts is given a snapshot, which is no weaker.
func (p *parser) begin() *Begin {
	s := new(Begin)
	for p.noiseWord(); ; p.Accept(",") {
		switch first := p.Peek(0); {
		case p.Accept("read", "only"):
			s.ReadOnly = true
		case p.Accept("read", "write"):
			s.ReadOnly = false
		case p.Accept("deferrable"), p.Accept("not", "deferrable"):
		case !p.Accept("isolation", "level"):
			return s
		case p.Accept("repeatable", "read"), p.Accept("read", "committed"), p.Accept("read", "uncommitted"), p.Accept("snapshot"):
		case p.Accept("serializable"):
			p.refuse(first, "SERIALIZABLE", "a transaction reads a snapshot and only its writes are checked, which is REPEATABLE READ")
		default:
			p.Expected("REPEATABLE READ or READ COMMITTED")
		}
	}
}

// end takes what may follow COMMIT or ROLLBACK.
func (p *parser) end() {
	p.noiseWord()
	p.Accept("and", "no", "chain")
	p.refuseAny(refusedEnds)
}

func (p *parser) noiseWord() {
	if p.At("transaction", "work") {
		p.Next()
	}
}
