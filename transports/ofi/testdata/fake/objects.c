#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "fake.h"

_Atomic int64_t fake_memory_limit, fake_drops_rma, fake_drops_sends, fake_vanishes_after;
_Atomic int64_t fake_registrations, fake_registered_bytes, fake_uncached_maps, fake_bytes_read;
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void unlock(int *unused) { pthread_mutex_unlock(&lock); }
#define LOCKED __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&lock)

#define NEW(type, ...) memcpy(malloc(sizeof(type)), &(type){__VA_ARGS__}, sizeof(type))

static int close_plain(struct fid *f) { free(f); return 0; }
static struct fi_ops plain_ops = {.close = close_plain};

// Registrations

static int close_region(struct fid *f)
{
	LOCKED;
	struct region *r = (void *)f, **link = &r->domain->regions;
	if (r->domain->vanished)
		return -FI_ENODEV;
	while (*link != r)
		link = &(*link)->next;
	*link = r->next;
	fake_registered_bytes -= r->size;
	free(r);
	return 0;
}

static int bind_region(struct fid *f, struct fid *to, uint64_t flags) { ((struct region *)f)->bound = (void *)to; return 0; }
static int enable_region(struct fid *f, int command, void *arg) { return 0; }
static struct fi_ops region_ops = {.close = close_region, .bind = bind_region, .control = enable_region};

static int new_region(struct fid *f, const void *buf, size_t size, uint64_t access, uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **mr, void *context)
{
	LOCKED;
	struct domain *d = (void *)f;
	if (fake_memory_limit && fake_registered_bytes + size > fake_memory_limit)
		return -FI_ENOMEM;
	fake_registrations++;
	fake_registered_bytes += size;
	struct region *r = NEW(struct region, .next = d->regions, .domain = d, .start = (char *)buf, .size = size, .access = access);
	r->fid = (struct fid_mr){.fid.ops = &region_ops, .mem_desc = r, .key = d->is.mr_mode & FI_MR_PROV_KEY ? fake_registrations : key};
	d->regions = r;
	*mr = &r->fid;
	return 0;
}

static void check_local(struct endpoint *e, const char *buf, size_t size, void *descriptor, uint64_t access)
{
	if (e->domain->is.maps_each_message && getenv("FI_MR_CACHE_MAX_COUNT") && !atoi(getenv("FI_MR_CACHE_MAX_COUNT")))
		fake_uncached_maps++;
	if (!(e->domain->is.mr_mode & FI_MR_LOCAL))
		return;
	for (struct region *r = e->domain->regions; r; r = r->next)
		if (r == descriptor && r->access & access && buf >= r->start && buf + size <= r->start + r->size)
			return;
	die("a local buffer is not in its registration");
}

// Queues

static ssize_t read_queue(struct fid_cq *f, void *buf, size_t count)
{
	LOCKED;
	struct queue *q = (void *)f;
	struct fi_cq_msg_entry *entries = buf;
	if (q->endpoint->domain->vanished)
		return -FI_ENODEV;
	if (!q->endpoint->domain->is.nic)
		progress(q->endpoint);
	size_t n = 0;
	for (struct completion *c; n < count && (c = q->first) && !c->err; free(c)) {
		entries[n++] = (struct fi_cq_msg_entry){.op_context = c->context, .len = c->size};
		q->first = c->next;
	}
	if (!q->first)
		q->last = &q->first;
	return n ? (ssize_t)n : q->first ? -FI_EAVAIL : -FI_EAGAIN;
}

static ssize_t read_failure(struct fid_cq *f, struct fi_cq_err_entry *entry, uint64_t flags)
{
	LOCKED;
	struct queue *q = (void *)f;
	struct completion *c = q->first;
	entry->op_context = c->context;
	entry->err = c->err;
	if (!(q->first = c->next))
		q->last = &q->first;
	free(c);
	return 1;
}

void complete(struct endpoint *e, struct job *j, size_t size, int err)
{
	struct queue *q = e->queue;
	if (!j->reported)
		return;
	*q->last = NEW(struct completion, .context = j->context, .size = size, .err = err);
	q->last = &(*q->last)->next;
	if (q->wait == WAKES)
		eventfd_write(q->fd, 1);
}

static int try_wait(struct fid_fabric *f, struct fid **fids, int count)
{
	LOCKED;
	struct queue *q = (void *)fids[0];
	eventfd_t rings;
	if (q->wait == NO_DESCRIPTOR)
		die("fi_trywait on a queue without a descriptor");
	eventfd_read(q->fd, &rings);
	return q->first || q->endpoint->domain->vanished ? -FI_EAGAIN : 0;
}

static int close_queue(struct fid *f)
{
	struct queue *q = (void *)f;
	for (struct completion *c; (c = q->first); free(c))
		q->first = c->next;
	if (q->wait != NO_DESCRIPTOR)
		close(q->fd);
	return close_plain(f);
}

static int get_wait(struct fid *f, int command, void *fd)
{
	struct queue *q = (void *)f;
	*(int *)fd = q->fd;
	return q->wait == NO_DESCRIPTOR ? -FI_ENOSYS : 0;
}

static int new_queue(struct fid_domain *f, struct fi_cq_attr *attr, struct fid_cq **cq, void *context)
{
	static struct fi_ops ops = {.close = close_queue, .control = get_wait};
	static struct fi_ops_cq cq_ops = {.read = read_queue, .readerr = read_failure};
	enum wait wait = attr->wait_obj == FI_WAIT_FD ? ((struct domain *)f)->is.wait : NO_DESCRIPTOR;
	int fd = wait == NO_DESCRIPTOR ? 0 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (fd < 0)
		return -FI_EMFILE;
	struct queue *q = NEW(struct queue, .fid = {.fid.ops = &ops, .ops = &cq_ops}, .wait = wait, .fd = fd);
	q->last = &q->first;
	*cq = &q->fid;
	return 0;
}

static ssize_t read_event(struct fid_eq *f, struct fi_eq_err_entry *entry, uint64_t flags)
{
	LOCKED;
	struct events *q = (void *)f;
	if (!q->errors)
		return -FI_EAGAIN;
	q->errors--;
	entry->err = FI_EINVAL;
	return sizeof *entry;
}

static int new_events(struct fid_fabric *f, struct fi_eq_attr *attr, struct fid_eq **eq, void *context)
{
	static struct fi_ops_eq ops = {.readerr = read_event};
	*eq = NEW(struct events, .fid = {.fid.ops = &plain_ops, .ops = &ops});
	return 0;
}

// Address vectors

static int insert(struct fid_av *f, const void *name, size_t count, fi_addr_t *address, uint64_t flags, void *context)
{
	LOCKED;
	struct vector *v = (void *)f;
	v->names = realloc(v->names, (v->count + 1) * sizeof *v->names);
	memcpy(&v->names[v->count], name, sizeof *v->names);
	*address = v->count++;
	return 1;
}

static int close_vector(struct fid *f) { free(((struct vector *)f)->names); return close_plain(f); }

static int new_vector(struct fid_domain *f, struct fi_av_attr *attr, struct fid_av **av, void *context)
{
	static struct fi_ops ops = {.close = close_vector};
	static struct fi_ops_av av_ops = {.insert = insert};
	*av = NEW(struct vector, .fid = {.fid.ops = &ops, .ops = &av_ops});
	return 0;
}

// Endpoints

static ssize_t post(struct endpoint *e, fi_addr_t to, struct job j)
{
	if (to >= e->vector->count)
		die("an address that is not in the endpoint's vector");
	if (e->domain->vanished)
		return -FI_ENODEV;
	j.to = e->vector->names[to];
	j.packet.id = ++e->ids;
	append(&e->outgoing, j);
	if (e->domain->is.nic)
		eventfd_write(e->bell, 1);
	else
		progress(e);
	return 0;
}

static bool reports(struct endpoint *e, uint64_t flags) { return !e->domain->is.quiet || flags & FI_COMPLETION; }

static ssize_t send_message(struct fid_ep *f, const void *buf, size_t size, void *descriptor, fi_addr_t to, void *context)
{
	LOCKED;
	struct endpoint *e = (void *)f;
	check_local(e, buf, size, descriptor, FI_SEND);
	return post(e, to, (struct job){.packet = {MESSAGE, .size = size}, .buf = (char *)buf, .context = context, .reported = reports(e, e->op_flags) && !fake_drops_sends});
}

static ssize_t inject(struct fid_ep *f, const void *buf, size_t size, fi_addr_t to)
{
	LOCKED;
	struct endpoint *e = (void *)f;
	if (size > e->domain->is.inject)
		die("an inject that is too long");
	return post(e, to, (struct job){.packet = {MESSAGE, .size = size}, .buf = memcpy(malloc(size), buf, size), .owns_buf = true});
}

static ssize_t receive(struct fid_ep *f, void *buf, size_t size, void *descriptor, fi_addr_t from, void *context)
{
	LOCKED;
	struct endpoint *e = (void *)f;
	check_local(e, buf, size, descriptor, FI_RECV);
	append(&e->receives, (struct job){.packet.size = size, .buf = buf, .context = context, .reported = true});
	match(e);
	return 0;
}

static ssize_t post_rma(struct endpoint *e, enum kind kind, const struct fi_msg_rma *m, uint64_t flags)
{
	LOCKED;
	check_local(e, m->msg_iov->iov_base, m->msg_iov->iov_len, *m->desc, kind == READ ? FI_READ : FI_WRITE);
	if (kind == WRITE && !(flags & FI_DELIVERY_COMPLETE))
		die("a write that would complete before it has landed");
	struct packet p = {kind, .address = m->rma_iov->addr, .key = m->rma_iov->key, .size = m->rma_iov->len};
	return post(e, m->addr, (struct job){.packet = p, .buf = m->msg_iov->iov_base, .context = m->context, .reported = reports(e, flags) && !fake_drops_rma});
}

static ssize_t read_rma(struct fid_ep *f, const struct fi_msg_rma *m, uint64_t flags) { return post_rma((void *)f, READ, m, flags); }
static ssize_t write_rma(struct fid_ep *f, const struct fi_msg_rma *m, uint64_t flags) { return post_rma((void *)f, WRITE, m, flags); }

static int get_name(struct fid *f, void *name, size_t *size)
{
	memcpy(name, &((struct endpoint *)f)->name, *size = sizeof(uint64_t));
	return 0;
}

static int get_option(struct fid *f, int level, int option, void *value, size_t *size)
{
	const int efa = -(0xefa << 16);
	struct personality *is = &((struct endpoint *)f)->domain->is;
	if (!is->needs_api_1_18 || (option != efa + 1 && option != efa + 2) || *size != sizeof(bool))
		return -FI_ENOPROTOOPT;
	*(bool *)value = option == efa + 1 ? is->emulates_reads : is->emulates_writes;
	return 0;
}

static int bind_endpoint(struct fid *f, struct fid *to, uint64_t flags)
{
	struct endpoint *e = (void *)f;
	if (to->ops->close == close_vector) {
		e->vector = (void *)to;
	} else if (to->ops->close == close_queue) {
		e->queue = (void *)to;
		e->queue->endpoint = e;
	} else {
		e->events = (void *)to;
	}
	return 0;
}

static int enable_endpoint(struct fid *f, int command, void *arg) { return start_nic((void *)f); }

static int close_endpoint(struct fid *f)
{
	struct endpoint *e = (void *)f;
	stop_nic(e);
	LOCKED;
	for (struct region *r = e->domain->regions; r; r = r->next)
		if (r->bound == e)
			return -FI_EBUSY;
	if (e->awaiting && e->domain->is.close_is_no_fence)
		die("an endpoint was closed with reads that may yet land");
	struct job **lists[] = {&e->outgoing, &e->awaiting, &e->receives, &e->unexpected};
	for (int i = 0; i < 4; i++)
		while (*lists[i])
			drop(lists[i]);
	return close_plain(f);
}

static void stolen(int signal) { die("SIGUSR2 went to the provider's handler"); }

static int new_endpoint(struct fid_domain *f, struct fi_info *info, struct fid_ep **ep, void *context)
{
	static struct fi_ops ops = {.close = close_endpoint, .bind = bind_endpoint, .control = enable_endpoint};
	static struct fi_ops_ep ep_ops = {.getopt = get_option};
	static struct fi_ops_cm cm = {.getname = get_name};
	static struct fi_ops_msg msg = {.recv = receive, .send = send_message, .inject = inject};
	static struct fi_ops_rma rma = {.readmsg = read_rma, .writemsg = write_rma};
	struct domain *d = (void *)f;
	if (d->is.steals_sigusr2)
		signal(SIGUSR2, stolen);
	*ep = NEW(struct endpoint, .fid = {.fid.ops = &ops, .ops = &ep_ops, .cm = &cm, .msg = &msg, .rma = &rma},
		  .domain = d, .op_flags = info->tx_attr->op_flags, .socket = -1, .bell = -1);
	return 0;
}

// Domains and fabrics

static int close_domain(struct fid *f) { return ((struct domain *)f)->regions ? -FI_EBUSY : close_plain(f); }

static int new_domain(struct fid_fabric *f, struct fi_info *info, struct fid_domain **domain, void *context)
{
	static struct fi_ops ops = {.close = close_domain};
	static struct fi_ops_domain domain_ops = {.av_open = new_vector, .cq_open = new_queue, .endpoint = new_endpoint};
	static struct fi_ops_mr mr = {.reg = new_region};
	struct personality is = *personality_of(info);
	if (is.unusable)
		die("an XRC domain was opened");
	if (is.needs_api_1_18 && info->fabric_attr->api_version < FI_VERSION(1, 18))
		is.emulates_reads = is.emulates_writes = true;
	*domain = NEW(struct domain, .fid = {.fid.ops = &ops, .ops = &domain_ops, .mr = &mr}, .is = is);
	return 0;
}

PUBLIC int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	static struct fi_ops_fabric ops = {.domain = new_domain, .eq_open = new_events, .trywait = try_wait};
	*fabric = NEW(struct fid_fabric, .fid.ops = &plain_ops, .ops = &ops);
	return 0;
}
