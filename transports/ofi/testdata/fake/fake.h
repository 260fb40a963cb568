// A libfabric that imitates the providers of RDMA hardware, for tests. It moves real bytes between
// processes, over Unix datagram sockets. Where the real provider would crash, hang or corrupt
// memory, this one does the same or aborts.
//
//	providers.c  what each provider offers, and how it differs
//	objects.c    libfabric's objects and their operations
//	nic.c        the packets
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#define PUBLIC __attribute__((visibility("default")))

enum wait { NO_DESCRIPTOR, WAKES, NEVER_WAKES };

struct personality {
	const char *provider, *domain;
	uint32_t format;
	int mr_mode;
	size_t inject;
	enum wait wait;
	bool nic;              // packets move without a call to fi_cq_read
	bool emulates_reads;   // a bad key goes to the event queue, or aborts, and the read never ends
	bool emulates_writes;  // the same, and only a write's first packet is checked
	bool needs_api_1_18;   // below it, it emulates both
	bool quiet;            // it reports no operation for which FI_COMPLETION is not set
	bool bad_key_aborts;   // in the owner
	bool close_is_no_fence;
	bool maps_each_message;
	bool silence_aborts;   // if the first packet to a peer is refused
	bool steals_sigusr2;
	bool unusable;
};

const struct personality *personality_of(const struct fi_info *info);

// Tests set these.
PUBLIC extern _Atomic int64_t fake_memory_limit; // on fake_registered_bytes, unless 0
PUBLIC extern _Atomic int64_t fake_drops_rma, fake_drops_sends; // their completions
PUBLIC extern _Atomic int64_t fake_vanishes_after; // so many bytes of reads, unless 0; the calls then fail
// And read these.
PUBLIC extern _Atomic int64_t fake_registrations, fake_registered_bytes, fake_uncached_maps, fake_bytes_read;

// One lock covers everything.
extern pthread_mutex_t lock;

struct region {
	struct fid_mr fid;
	struct region *next;
	struct domain *domain;
	struct endpoint *bound;
	char *start;
	size_t size;
	uint64_t access;
};

struct domain {
	struct fid_domain fid;
	struct personality is;
	struct region *regions;
	bool vanished;
};

struct completion {
	struct completion *next;
	void *context;
	size_t size;
	int err;
};

struct queue {
	struct fid_cq fid;
	struct completion *first, **last;
	struct endpoint *endpoint;
	enum wait wait;
	int fd;
};

struct vector {
	struct fid_av fid;
	uint64_t *names;
	size_t count;
};

struct events {
	struct fid_eq fid;
	int errors;
};

enum kind { MESSAGE, READ, DATA, WRITE, OUTCOME };

struct packet {
	enum kind kind;
	int err;
	uint64_t from, id, address, key, offset, size;
};

enum { MAX_PAYLOAD = 68 << 10 };

// A job is packets to send, an answer to wait for, a posted receive or an unexpected message.
struct job {
	struct job *next;
	struct packet packet;
	uint64_t to;
	char *buf;
	void *context;
	bool reported, owns_buf;
	int socket;
};

struct endpoint {
	struct fid_ep fid;
	struct domain *domain;
	struct vector *vector;
	struct queue *queue;
	struct events *events;
	uint64_t name, ids, op_flags;
	struct job *outgoing, *awaiting, *receives, *unexpected;
	uint64_t answered[64]; // for silence_aborts
	int socket, bell;
	pthread_t thread;
	bool closing;
};

void die(const char *why);
void complete(struct endpoint *e, struct job *j, size_t size, int err);
struct job *append(struct job **list, struct job j);
void drop(struct job **link);
void match(struct endpoint *e);
void progress(struct endpoint *e);
int start_nic(struct endpoint *e);
void stop_nic(struct endpoint *e);
