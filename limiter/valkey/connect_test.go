package valkey

import (
	"crypto/tls"
	"errors"
	"fmt"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/testcert"
	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/internal/testkit/valkeytest"
)

func connectionError(options Options) error {
	GinkgoHelper()
	store, err := New(options)
	Expect(err).NotTo(HaveOccurred())
	defer store.Close()
	return store.Connect()
}

var _ = Describe("Connecting", func() {
	It("shows a client certificate to a server that asks for one", func() {
		ca, port := testcert.NewCA(), testproc.FreePort()
		certFile, keyFile := ca.Issue("valkey").Write(GinkgoT().TempDir())
		caFile, _ := ca.Write(GinkgoT().TempDir())
		valkeytest.Start(fmt.Sprint("tls-port ", port), "tls-cert-file "+certFile, "tls-key-file "+keyFile, "tls-ca-cert-file "+caFile)
		options := Options{URL: "valkeys://" + testproc.Address(port), RootCAs: ca.Pool(), Installation: "a"}
		Expect(connectionError(options)).To(HaveOccurred())

		pair := ca.Issue("sluice")
		options.Credentials = &Credentials{}
		options.Credentials.Certificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
			return &certificate, err
		}
		Expect(admitted(connect(options), 5, "k", 3)).To(Equal(3))

		options.URL, options.RootCAs = "valkey://"+testproc.Address(port), nil
		Expect(New(options)).Error().To(MatchError(ContainSubstring("a client certificate is given, but the scheme has no TLS")))
	})

	It("looks up the password each time, for the Sentinels too", func() {
		primary := valkeytest.Start("requirepass first")
		sentinel := valkeytest.StartSentinelOf(primary, "sentinel auth-pass counts first", "requirepass first")
		password, failure := "first", error(nil)
		store := connect(Options{
			URL: valkeytest.SentinelURL(sentinel), Installation: "a",
			Password: "unused", Credentials: &Credentials{Password: func() (string, error) { return password, failure }},
		})
		password = "second"
		Expect(store.Connect()).To(MatchError(ContainSubstring("WRONGPASS")))
		failure = errors.New("there is no such Secret")
		Expect(store.Connect()).To(MatchError(failure))
	})

	It("gives the Sentinels their own user and password", func() {
		primary := valkeytest.Start("requirepass for-servers")
		sentinel := valkeytest.StartSentinelOf(primary, "sentinel auth-pass counts for-servers", "user default off", "user finder on >for-sentinels &* +@all")
		options := Options{URL: valkeytest.SentinelURL(sentinel), Installation: "a", Password: "for-servers", SentinelPassword: "for-sentinels"}
		Expect(connectionError(options)).To(MatchError(ContainSubstring("WRONGPASS")))
		options.SentinelUsername = "finder"
		Expect(admitted(connect(options), 5, "k", 3)).To(Equal(3))
	})
})

var _ = Describe("While the Sentinel in use is frozen", Label("slow"), func() {
	var (
		store        *Store
		inUse, spare *valkeytest.Server
	)

	BeforeEach(func() {
		inUse, spare = valkeytest.StartTwoSentinelsOf(valkeytest.Start())
		store = connect(Options{URL: valkeytest.SentinelURL(inUse, spare), Installation: "a"})
		inUse.Signal(syscall.SIGSTOP)
		DeferCleanup(inUse.Signal, syscall.SIGCONT)

		// The client asks its Sentinel every 2 s, so by the end of this it is waiting for an answer.
		Consistently(inspected, 2500*time.Millisecond, 100*time.Millisecond).WithArguments(store).Should(HaveField("Epoch", inspected(store).Epoch))
	})

	It("Connect ends within seconds, through the other Sentinel", func() {
		connected := make(chan error, 1)
		go func() { connected <- store.Connect() }()
		Eventually(connected, 5*time.Second).Should(Receive(Succeed()))
		Expect(admitted(store, 5, "k", 3)).To(Equal(3))
	})

	It("Close ends within seconds", func() {
		closed := make(chan struct{})
		go func() {
			store.Close()
			close(closed)
		}()
		Eventually(closed, 3*time.Second).Should(BeClosed())
	})

	It("the store turns to the other Sentinel by itself", func() {
		Eventually(spare.Do, 10*time.Second).WithArguments("CLIENT", "LIST").Should(ContainSubstring("lib-name=valkey"))
	})
})
