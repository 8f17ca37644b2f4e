package metrics

type opts struct{ Name, Help string }

const resultLabel = "result"

func newDesc(name, help string, labels []string) {}

func newCounter(o opts, labels []string) {}

func gauge(name string, labels map[string]string) {}

func Register() {
	gauge("sluice_fault", map[string]string{"reason": "any"})
	newDesc("sluice_decisions_total", "Decisions.", []string{"policy", resultLabel})
	newCounter(opts{Name: "sluice_errors_total", Help: "Errors."}, []string{"code"})
}
