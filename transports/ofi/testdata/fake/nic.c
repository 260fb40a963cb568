#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "fake.h"

// A round of progress takes so many packets, and minds so many peers that have no room.
enum { BATCH = 16, MAX_BLOCKED = 32 };

struct job *append(struct job **list, struct job j)
{
	while (*list)
		list = &(*list)->next;
	j.next = NULL;
	j.socket = -1;
	return *list = memcpy(malloc(sizeof j), &j, sizeof j);
}

void drop(struct job **link)
{
	struct job *j = *link;
	*link = j->next;
	if (j->socket >= 0)
		close(j->socket);
	if (j->owns_buf)
		free(j->buf);
	free(j);
}

// reach binds or connects a new socket to an endpoint's name, and returns it or a negative error.
static int reach(uint64_t name, int (*how)(int, const struct sockaddr *, socklen_t))
{
	struct sockaddr_un a = {AF_UNIX};
	int size = offsetof(struct sockaddr_un, sun_path) + 1 + sprintf(a.sun_path + 1, "fake-libfabric-%lx", name);
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd >= 0 && how(fd, (void *)&a, size) == 0)
		return fd;
	int err = errno;
	if (fd >= 0)
		close(fd);
	return -err;
}

// memory returns what a read or a write is aimed at, or NULL if no registration allows it.
static char *memory(struct endpoint *e, struct packet *p, uint64_t access)
{
	for (struct region *r = e->domain->regions; r; r = r->next) {
		uint64_t offset = p->address - (e->domain->is.mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)r->start : 0);
		if (r->fid.key == p->key && r->access & access && offset <= r->size && p->size <= r->size - offset)
			return r->start + offset;
	}
	if (e->domain->is.bad_key_aborts)
		die("a peer used a key that is not open");
	return NULL;
}

// refuse answers for a bad key. It reports whether the initiator is to hear of it.
static bool refuse(struct endpoint *e, bool emulated)
{
	if (emulated && !e->events)
		die("an error that there is no event queue for");
	if (emulated)
		e->events->errors++;
	return !emulated;
}

static void answer(struct endpoint *e, struct packet *p, int err)
{
	append(&e->outgoing, (struct job){.packet = {OUTCOME, err, .id = p->id}, .to = p->from});
}

static void note_answer(struct endpoint *e, uint64_t peer, bool answered)
{
	uint64_t *known = &e->answered[peer % 64];
	if (answered)
		*known = peer;
	else if (e->domain->is.silence_aborts && !*known)
		die("a peer did not answer");
}

// transmit sends what it can of a job, and returns 0 if that was all, or else an error.
static int transmit(struct endpoint *e, struct job *j)
{
	struct packet *p = &j->packet;
	if (j->socket < 0 && (j->socket = reach(j->to, connect)) < 0) {
		note_answer(e, j->to, j->socket != -ECONNREFUSED);
		return j->socket == -ECONNREFUSED ? ECONNREFUSED : EAGAIN;
	}
	note_answer(e, j->to, true);
	p->from = e->name;
	do {
		// A NIC checks the key for every packet of a read.
		if (p->kind == DATA && !e->domain->is.emulates_reads && !(j->buf = memory(e, p, FI_REMOTE_READ)))
			*p = (struct packet){OUTCOME, FI_EACCES, .id = p->id};
		size_t left = p->kind == READ ? 0 : p->size - p->offset, size = left < MAX_PAYLOAD ? left : MAX_PAYLOAD;
		struct iovec parts[] = {{p, sizeof *p}, {j->buf + p->offset, size}};
		if (sendmsg(j->socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL) < 0)
			return errno;
		p->offset += size;
	} while (p->kind != READ && p->offset < p->size);
	return 0;
}

static void send_all(struct endpoint *e)
{
	uint64_t blocked[MAX_BLOCKED];
	int n = 0;
	for (struct job **link = &e->outgoing, *j; (j = *link) && n < MAX_BLOCKED;) {
		int i = 0;
		while (i < n && blocked[i] != j->to)
			i++;
		int err = i < n ? EAGAIN : transmit(e, j);
		if (err == EAGAIN) {
			blocked[i] = j->to;
			n += i == n;
			link = &j->next;
			continue;
		}
		if (!err && (j->packet.kind == READ || j->packet.kind == WRITE))
			append(&e->awaiting, *j);
		else
			complete(e, j, 0, err);
		drop(link);
	}
}

void match(struct endpoint *e)
{
	for (struct job *r, *m; (r = e->receives) && (m = e->unexpected); drop(&e->receives), drop(&e->unexpected)) {
		bool fits = m->packet.size <= r->packet.size;
		if (fits)
			memcpy(r->buf, m->buf, m->packet.size);
		complete(e, r, m->packet.size, fits ? 0 : FI_ETRUNC);
	}
}

static struct job **find(struct job **link, uint64_t id)
{
	while (*link && ((*link)->packet.id != id || ((*link)->packet.kind != READ && (*link)->packet.kind != WRITE)))
		link = &(*link)->next;
	return link;
}

static void take_write(struct endpoint *e, struct packet *p, char *payload, size_t size)
{
	bool emulated = e->domain->is.emulates_writes;
	char *to = emulated && p->offset ? (char *)p->address : memory(e, p, FI_REMOTE_WRITE);
	if (to)
		memcpy(to + p->offset, payload, size);
	if (to ? p->offset + size == p->size : refuse(e, emulated))
		answer(e, p, to ? 0 : FI_EACCES);
}

static void take(struct endpoint *e, struct packet *p, char *payload, size_t size)
{
	struct job **link = find(&e->awaiting, p->id);
	char *source;
	switch (p->kind) {
	case MESSAGE:
		append(&e->unexpected, (struct job){.packet.size = size, .buf = memcpy(malloc(size), payload, size), .owns_buf = true});
		match(e);
		return;
	case WRITE:
		take_write(e, p, payload, size);
		return;
	case READ:
		p->kind = DATA;
		if ((source = memory(e, p, FI_REMOTE_READ)))
			append(&e->outgoing, (struct job){.packet = *p, .to = p->from, .buf = source});
		else if (refuse(e, e->domain->is.emulates_reads))
			answer(e, p, FI_EACCES);
		return;
	case DATA:
		if (!*link)
			return;
		memcpy((*link)->buf + p->offset, payload, size);
		fake_bytes_read += size;
		if (fake_vanishes_after && fake_bytes_read > fake_vanishes_after) {
			fake_vanishes_after = 0;
			e->domain->vanished = true;
		}
		if (p->offset + size < p->size)
			return;
		break;
	default:
		if (!*link && !*(link = find(&e->outgoing, p->id))) // a write may be refused before it is all sent
			return;
	}
	complete(e, *link, 0, p->err);
	drop(link);
}

void progress(struct endpoint *e)
{
	static struct { struct packet packet; char payload[MAX_PAYLOAD]; } in;
	ssize_t size;
	for (int i = 0; i < BATCH && (size = recv(e->socket, &in, sizeof in, 0)) >= 0; i++)
		if (size >= (ssize_t)sizeof in.packet && !e->domain->vanished)
			take(e, &in.packet, in.payload, size - sizeof in.packet);
	send_all(e);
}

static void *run_nic(void *endpoint)
{
	struct endpoint *e = endpoint;
	pthread_mutex_lock(&lock);
	while (!e->closing) {
		progress(e);
		struct pollfd fds[2 + MAX_BLOCKED] = {{e->socket, POLLIN}, {e->bell, POLLIN}};
		int n = 2, timeout = e->outgoing ? 1 : -1;
		for (struct job *j = e->outgoing; j && n < 2 + MAX_BLOCKED; j = j->next)
			if (j->socket >= 0)
				fds[n++] = (struct pollfd){j->socket, POLLOUT};
		pthread_mutex_unlock(&lock);
		poll(fds, n, timeout);
		eventfd_read(e->bell, &(eventfd_t){0});
		pthread_mutex_lock(&lock);
	}
	pthread_mutex_unlock(&lock);
	return NULL;
}

int start_nic(struct endpoint *e)
{
	if (getrandom(&e->name, sizeof e->name, 0) < 0)
		return -errno;
	if ((e->socket = reach(e->name, bind)) < 0 || !e->domain->is.nic)
		return e->socket < 0 ? e->socket : 0;
	if ((e->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
		return -errno;
	sigset_t all, old; // Go's handlers must not run on this thread
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	if (pthread_create(&e->thread, NULL, run_nic, e))
		die("no thread");
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return 0;
}

void stop_nic(struct endpoint *e)
{
	if (e->bell >= 0) {
		pthread_mutex_lock(&lock);
		e->closing = true;
		pthread_mutex_unlock(&lock);
		eventfd_write(e->bell, 1);
		pthread_join(e->thread, NULL);
		close(e->bell);
	}
	if (e->socket >= 0)
		close(e->socket);
	e->bell = e->socket = -1;
}
