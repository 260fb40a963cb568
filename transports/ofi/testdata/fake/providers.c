#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fake.h"

#define BASIC (FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY)
#define VERBS .provider = "verbs;ofi_rxm", .format = FI_SOCKADDR_IB, .mr_mode = BASIC, .inject = 192, .wait = WAKES, .nic = true
#define EFA .provider = "efa", .format = FI_ADDR_EFA, .mr_mode = BASIC, .inject = 4096, .needs_api_1_18 = true
#define PSM2 .provider = "psm2", .format = FI_ADDR_PSMX2, .inject = 64, .wait = NEVER_WAKES

// They are in libfabric's order, in which psm2 comes before opx.
static const struct personality all[] = {
	{EFA, .domain = "efa0-rdm", .nic = true, .emulates_writes = true},
	{EFA, .domain = "oldefa0-rdm", .emulates_reads = true, .emulates_writes = true},
	{EFA, .domain = "newefa0-rdm", .nic = true},
	{PSM2, .domain = "hfi1_0", .silence_aborts = true},
	{PSM2, .domain = "hfi1_1"}, // so that the suite can get to its end
	{.provider = "opx", .domain = "hfi1_0", .format = FI_ADDR_OPX, .inject = 16, .quiet = true, .bad_key_aborts = true, .steals_sigusr2 = true},
	{VERBS, .domain = "mlx5_0-xrc", .unusable = true},
	{VERBS, .domain = "mlx5_0"},
	{VERBS, .domain = "mlx5_1"},
	{.provider = "cxi", .domain = "cxi0", .format = FI_ADDR_CXI, .mr_mode = FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY,
	 .inject = 192, .wait = WAKES, .nic = true, .close_is_no_fence = true, .maps_each_message = true},
};

#define EACH(p) for (const struct personality *p = all; p < all + sizeof all / sizeof *all; p++)

const struct personality *personality_of(const struct fi_info *info)
{
	EACH(p)
		if (!strcmp(p->provider, info->fabric_attr->prov_name) && !strcmp(p->domain, info->domain_attr->name))
			return p;
	die("an fi_info that was never offered");
	return NULL;
}

void die(const char *why)
{
	fprintf(stderr, "fake libfabric: %s\n", why);
	abort();
}

PUBLIC uint32_t fi_version(void) { return FI_VERSION(2, 6); }

PUBLIC const char *fi_strerror(int code) { return strerror(code); }

static void *copy(const void *from, size_t size)
{
	void *to = calloc(1, size);
	return from ? memcpy(to, from, size) : to;
}

static char *copy_text(const char *text) { return text ? strdup(text) : NULL; }

PUBLIC struct fi_info *fi_dupinfo(const struct fi_info *old)
{
	struct fi_info *i = copy(old, sizeof *i);
	i->next = NULL;
	i->tx_attr = copy(i->tx_attr, sizeof *i->tx_attr);
	i->rx_attr = copy(i->rx_attr, sizeof *i->rx_attr);
	i->ep_attr = copy(i->ep_attr, sizeof *i->ep_attr);
	i->domain_attr = copy(i->domain_attr, sizeof *i->domain_attr);
	i->fabric_attr = copy(i->fabric_attr, sizeof *i->fabric_attr);
	i->domain_attr->name = copy_text(i->domain_attr->name);
	i->fabric_attr->name = copy_text(i->fabric_attr->name);
	i->fabric_attr->prov_name = copy_text(i->fabric_attr->prov_name);
	return i;
}

PUBLIC void fi_freeinfo(struct fi_info *i)
{
	for (struct fi_info *next; i; i = next) {
		next = i->next;
		void *parts[] = {i->domain_attr->name, i->fabric_attr->name, i->fabric_attr->prov_name,
				 i->tx_attr, i->rx_attr, i->ep_attr, i->domain_attr, i->fabric_attr, i};
		for (size_t n = 0; n < sizeof parts / sizeof *parts; n++)
			free(parts[n]);
	}
}

PUBLIC int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints, struct fi_info **list)
{
	const char *wanted = hints->fabric_attr->prov_name;
	struct fi_info **link = list;
	*list = NULL;
	EACH(p) {
		size_t core = strcspn(p->provider, ";");
		if (wanted && (strcspn(wanted, ";") != core || strncmp(wanted, p->provider, core)))
			continue;
		if (hints->tx_attr->inject_size > p->inject || (hints->domain_attr->mr_mode & p->mr_mode) != p->mr_mode)
			continue;
		struct fi_info *i = fi_dupinfo(hints);
		free(i->fabric_attr->prov_name);
		i->fabric_attr->prov_name = strdup(p->provider);
		i->fabric_attr->name = strdup(p->domain);
		i->fabric_attr->api_version = version;
		i->domain_attr->name = strdup(p->domain);
		i->domain_attr->mr_mode = p->mr_mode;
		i->domain_attr->mr_key_size = 8;
		i->addr_format = p->format;
		i->tx_attr->inject_size = p->inject;
		i->rx_attr->size = 1024;
		i->tx_attr->size = 128;
		i->ep_attr->max_msg_size = 1 << 30;
		*link = i;
		link = &i->next;
	}
	return *list ? 0 : -FI_ENODATA;
}
