#include "transports/ofi/provider.hpp"

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "core/config/tuning.hpp"

namespace bulkhead::ofi {
namespace {

struct KnownProvider {
  std::string_view name;
  bool uses_sockets;
  Fencing fencing;
  bool serves_reads = true;
};

// The fastest first. Any other is used only if FI_PROVIDER leaves no choice.
constexpr KnownProvider known_providers[] = {
    {"cxi", false, Fencing::by_key},
    {"efa", false, Fencing::by_removal},
    {"opx", false, Fencing::none, false},
    {"psm2", false, Fencing::none, false},
    {"verbs;ofi_rxm", false, Fencing::by_removal},
    {"tcp", true, Fencing::none},
    {"tcp;ofi_rxm", true, Fencing::by_removal},
    {"net", true, Fencing::none},
};

std::size_t place_of(const fi_info& info) {
  const std::string_view name = info.fabric_attr->prov_name;
  return std::ranges::find(known_providers, name, &KnownProvider::name) - known_providers;
}

// What we need, and the modes that we can work in.
Info list_devices(const Library& library, int registration_modes) {
  const Info hints(library.fi_dupinfo(nullptr), library.fi_freeinfo);
  if (!hints) throw std::bad_alloc();
  hints->caps = FI_MSG | FI_RMA;
  hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_ASYNC_IOV;
  hints->ep_attr->type = FI_EP_RDM;
  hints->ep_attr->max_msg_size = Tuning::rdma_staging_bytes;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
  hints->domain_attr->mr_mode = registration_modes;
  fi_info* list = nullptr;
  library.fi_getinfo(FI_VERSION(1, 11), nullptr, nullptr, 0, hints.get(), &list);
  return {list, library.fi_freeinfo};
}

bool is_on_chosen_interface(const fi_info& info, const Interfaces& interfaces) {
  const bool has_ip_address = info.addr_format == FI_SOCKADDR ||
                              info.addr_format == FI_SOCKADDR_IN ||
                              info.addr_format == FI_SOCKADDR_IN6;
  return !has_ip_address || !info.src_addr ||
         interfaces.has(IpAddress::of(*static_cast<const sockaddr*>(info.src_addr)));
}

// The devices of the best provider, each once.
std::vector<const fi_info*> best_devices(const fi_info* list, const NetworkContext& context) {
  std::vector<const fi_info*> best;
  for (const fi_info* info = list; info; info = info->next) {
    const std::size_t place = place_of(*info);
    const bool is_known = place < std::size(known_providers);
    const bool is_hardware = is_known && !known_providers[place].uses_sockets;
    if (!is_hardware &&
        (context.only_for_rdma || !is_on_chosen_interface(*info, context.interfaces))) {
      continue;
    }
    if (!is_known && !getenv("FI_PROVIDER")) continue;
    // It gives the size of its longest read, but sends no more than one packet.
    if (std::string_view(info->fabric_attr->name) == "efa-direct") continue;
    if (!best.empty() && place < place_of(*best[0])) best.clear();
    const auto is_same_device = [&](const fi_info* other) {
      return std::string_view(other->domain_attr->name) == info->domain_attr->name;
    };
    if (best.empty() ||
        (place == place_of(*best[0]) && std::ranges::none_of(best, is_same_device))) {
      best.push_back(info);
    }
  }
  return best;
}

// The adapters of these share one fabric, so the ranks of a machine take them in turn.
const fi_info& device_for_this_rank(const std::vector<const fi_info*>& devices) {
  const std::string_view name = devices[0]->fabric_attr->prov_name;
  const bool take_turns = name == "cxi" || name == "efa";
  return *devices[take_turns ? std::max(self().local_rank, 0) % devices.size() : 0];
}

}  // namespace

Result<Provider> choose_provider(const Library& library, const NetworkContext& context) {
  constexpr int modes = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_ENDPOINT;
  Info list = list_devices(library, modes | FI_MR_PROV_KEY);
  std::vector<const fi_info*> devices = best_devices(list.get(), context);
  const auto kind = [&] {
    const std::size_t place = place_of(*devices[0]);
    return place < std::size(known_providers) ? known_providers[place]
                                              : KnownProvider{"", true, Fencing::none, false};
  };
  // A provider may keep a key of its own choosing in its cache, and alive, after we have closed it.
  if (!devices.empty() && kind().fencing == Fencing::by_key) {
    list = list_devices(library, modes);
    devices = best_devices(list.get(), context);
  }
  if (devices.empty()) {
    return fail(MPI_ERR_OTHER,
                context.only_for_rdma
                    ? "libfabric finds no RDMA device that it can use."
                    : "libfabric has no provider with reliable datagrams, reads and writes. Check "
                      "FI_PROVIDER and BULKHEAD_INTERFACES; FI_LOG_LEVEL=info says more.");
  }
  Provider provider{Info(library.fi_dupinfo(&device_for_this_rank(devices)), library.fi_freeinfo),
                    kind().uses_sockets, kind().fencing, kind().serves_reads};
  if (!provider.info) throw std::bad_alloc();
  if (kind().name.ends_with("rxm") && !library.removal_disconnects)
    provider.fencing = Fencing::none;
  return {std::move(provider)};
}

}  // namespace bulkhead::ofi
