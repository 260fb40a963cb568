package fabric

import (
	"fmt"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

const headers = `
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
`

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

func cName(field string) string {
	if field == "kind" {
		return "type"
	}
	return strings.ToLower(wordStart.ReplaceAllString(field, "${1}_${2}"))
}

// compile has the C compiler check assertions about the headers.
func compile(assertions ...string) error {
	source := headers
	for _, a := range assertions {
		source += fmt.Sprintf("_Static_assert(%s, %q);\n", a, a)
	}
	cc := exec.Command("cc", "-fsyntax-only", "-w", "-x", "c", "-")
	cc.Stdin = strings.NewReader(source)
	if out, err := cc.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

func layout(name string, t reflect.Type) (assertions []string) {
	for f := range t.Fields() {
		if field := cName(f.Name); field != "_" {
			assertions = append(assertions,
				fmt.Sprintf("offsetof(struct %s, %s) == %d", name, field, f.Offset),
				fmt.Sprintf("sizeof(((struct %s *)0)->%s) == %d", name, field, f.Type.Size()))
		}
	}
	return assertions
}

func TestLayoutsAndConstantsMatchTheHeaders(t *testing.T) {
	if err := compile(); err != nil {
		testenv.Unavailable(t, "a C compiler and libfabric's headers: "+err.Error())
	}
	var assertions []string
	for name, v := range map[string]any{
		"fi_info": fiInfo{}, "fi_tx_attr": fiTxAttr{}, "fi_rx_attr": fiRxAttr{}, "fi_ep_attr": fiEPAttr{},
		"fi_domain_attr": fiDomainAttr{}, "fi_fabric_attr": fiFabricAttr{}, "fi_ops": fiOps{},
		"fid_fabric": fidFabric{}, "fi_ops_fabric": fiOpsFabric{}, "fid_domain": fidDomain{}, "fi_ops_domain": fiOpsDomain{},
		"fi_ops_mr": fiOpsMR{}, "fid_av": fidAV{}, "fi_ops_av": fiOpsAV{}, "fid_cq": fidCQ{}, "fi_ops_cq": fiOpsCQ{},
		"fid_ep": fidEP{}, "fi_ops_cm": fiOpsCM{}, "fi_ops_msg": fiOpsMsg{}, "fi_ops_rma": fiOpsRMA{}, "fid_mr": fidMR{},
		"fi_ops_ep": fiOpsEP{}, "fid_eq": fidEQ{}, "fi_ops_eq": fiOpsEQ{},
	} {
		assertions = append(assertions, layout(name, reflect.TypeOf(v))...)
	}
	for name, v := range map[string]any{
		"fid": fid{}, "fi_av_attr": fiAVAttr{}, "fi_cq_attr": fiCQAttr{}, "fi_cq_msg_entry": fiCQMsgEntry{},
		"fi_cq_err_entry": fiCQErrEntry{}, "iovec": iovec{}, "fi_rma_iov": fiRMAIov{}, "fi_msg_rma": fiMsgRMA{},
		"fi_eq_attr": fiEQAttr{}, "fi_eq_err_entry": fiEQErrEntry{},
	} {
		whole := reflect.TypeOf(v)
		assertions = append(append(assertions, layout(name, whole)...), fmt.Sprintf("sizeof(struct %s) <= %d", name, whole.Size()))
	}
	for name, value := range map[string]uint64{
		"FI_VERSION(1, 17)": uint64(Oldest), "sizeof(struct fi_context2)": ContextSize,
		"FI_MSG": fiMsg, "FI_RMA": fiRMA, "FI_READ": fiRead, "FI_WRITE": fiWrite, "FI_RECV": fiRecv, "FI_SEND": fiSend,
		"FI_REMOTE_READ": fiRemoteRead, "FI_REMOTE_WRITE": fiRemoteWrite, "FI_COMPLETION": fiCompletion,
		"FI_DELIVERY_COMPLETE": fiDeliveryComplete, "FI_CONTEXT": fiContext, "FI_CONTEXT2": fiContext2, "FI_ORDER_SAS": fiOrderSAS,
		"FI_EP_RDM": fiEPRDM, "FI_SOCKADDR": fiSockaddr, "FI_SOCKADDR_IN6": fiSockaddrIn6, "FI_ADDR_STR": fiAddrStr,
		"FI_THREAD_DOMAIN": fiThreadDomain, "FI_PROGRESS_MANUAL": fiProgressManual, "FI_RM_ENABLED": fiRMEnabled,
		"FI_WAIT_NONE": fiWaitNone, "FI_WAIT_FD": fiWaitFD, "FI_CQ_FORMAT_MSG": fiCQFormatMsg, "FI_GETWAIT": fiGetwait,
		"FI_ENABLE": fiEnable, "FI_OPT_ENDPOINT": fiOptEndpoint,
		"FI_EOPBADSTATE": uint64(BadState), "FI_EAVAIL": uint64(available), "FI_ETRUNC": uint64(Truncated),
		"FI_ENOKEY": uint64(NoKey), "FI_EOVERRUN": uint64(Overrun),
	} {
		assertions = append(assertions, fmt.Sprintf("%s == %dULL", name, value))
	}
	for _, m := range []Mode{Local, RawKeys, VirtualAddress, ProviderKeys, PerEndpoint, Allocated, mmuNotify, rmaEvent, deviceMemory, collective} {
		assertions = append(assertions, fmt.Sprintf("FI_MR_%v == %d", m, uint32(m)))
	}
	if err := compile(assertions...); err != nil {
		t.Error(err)
	}
	type shifted struct{ Size, Bind uintptr }
	if compile(layout("fi_ops", reflect.TypeFor[shifted]())...) == nil {
		t.Error("a wrong offset went unnoticed")
	}
}
