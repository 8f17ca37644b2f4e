package integration_test

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"sluice.dev/sluice/internal/server"
	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

// An inProcess is a server that runs in the test's process. It reaches the API servers
// only through a proxy of its own, so that it can be cut off from them.
type inProcess struct {
	webhook string
	proxy   *cluster.Relay
	log     *gbytes.Buffer
	stop    context.CancelFunc

	exit   sync.Once
	exited chan struct{}
	code   int
}

// launch is the suite's cluster.Launcher.
func launch(replica *cluster.Replica) (cluster.Container, error) {
	proxy, err := cluster.NewProxy(testproc.FreePort())
	if err != nil {
		return nil, err
	}
	return launchBehind(proxy, replica)
}

// launchCutOff starts a replica that cannot reach the API servers until reconnect.
func launchCutOff(replica *cluster.Replica) (cluster.Container, error) {
	proxy, err := cluster.NewProxy(testproc.FreePort())
	if err != nil {
		return nil, err
	}
	proxy.Close()
	return launchBehind(proxy, replica)
}

func launchBehind(proxy *cluster.Relay, replica *cluster.Replica) (cluster.Container, error) {
	kubeconfig, err := clientcmd.LoadFromFile(replica.Kubeconfig)
	if err != nil {
		return nil, err
	}
	for _, apiServer := range kubeconfig.Clusters {
		apiServer.ProxyURL = "http://" + testproc.Address(proxy.Port)
	}
	if err := clientcmd.WriteToFile(*kubeconfig, replica.Kubeconfig); err != nil {
		return nil, err
	}
	options, err := optionsOf(replica)
	if err != nil {
		return nil, err
	}

	life, stop := context.WithCancel(context.Background())
	p := &inProcess{webhook: replica.Webhook, proxy: proxy, log: gbytes.NewBuffer(), stop: stop, exited: make(chan struct{})}
	log := logr.FromSlogHandler(slog.NewJSONHandler(p.log, nil))
	go func() {
		if err := server.Run(life, options, log); err != nil {
			log.Error(err, "The server failed")
			p.exitWith(1)
		}
		p.exitWith(0)
	}()
	return p, nil
}

func optionsOf(replica *cluster.Replica) (*server.Options, error) {
	env := map[string]string{}
	for _, variable := range replica.Env {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	options := server.NewOptions()
	options.Clock, options.Intervals, options.Getenv = &clock, intervals, func(name string) string { return env[name] }
	options.StoreTimeout = storeTimeout
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	options.AddFlags(flags)
	return options, flags.Parse(replica.Args)
}

// exitWith keeps the first code that it is given.
func (p *inProcess) exitWith(code int) {
	p.exit.Do(func() {
		p.code = code
		close(p.exited)
	})
}

func (p *inProcess) Terminate() { p.stop() }

// Kill cuts the server off before it stops it, so that nothing of its shutdown reaches
// the cluster. It waits until the webhook is gone, but not for the futile last writes.
func (p *inProcess) Kill() {
	GinkgoHelper()
	p.proxy.Close()
	p.stop()
	Eventually(dial).WithArguments(p.webhook).WithPolling(5 * time.Millisecond).Should(MatchError(syscall.ECONNREFUSED))
	p.exitWith(-1)
}

func (p *inProcess) Exited() <-chan struct{} { return p.exited }

func (p *inProcess) ExitCode() int {
	<-p.exited
	return p.code
}

func (p *inProcess) Log() string { return string(p.log.Contents()) }

// cutOff drops and refuses a replica's connections to the API servers, which can still call it.
func cutOff(replica *cluster.Replica) { replica.Container.(*inProcess).proxy.Close() }

// reconnect undoes cutOff.
func reconnect(replica *cluster.Replica) {
	GinkgoHelper()
	p := replica.Container.(*inProcess)
	p.proxy = Must(cluster.NewProxy(p.proxy.Port))
}

// dial reports whether anything listens at an address.
func dial(address string) error {
	connection, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return connection.Close()
}
