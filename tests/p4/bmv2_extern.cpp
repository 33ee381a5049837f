/* SPDX-License-Identifier: Apache-2.0
 *
 * The extern wv_lispp, as a module that simple_switch loads. It lays P4's
 * headers before the payload, calls microc/, and hands the bytes back. */
#include <bm/bm_sim/actions.h>
#include <bm/bm_sim/packet.h>
#include <bm/bm_sim/phv.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

extern "C" {
#include "module.h"
}

namespace
{

constexpr unsigned drop_port = 511;
const char *const header_names[] = {
    "ethernet", "outer_vlan", "inner_vlan", "ipv4", "ipv6", "tcp", "udp"};

class Lispp : public bm::ActionPrimitive<>
{
    void *device = wv_module_attach(std::stoi(std::getenv("WV_REGISTERS")));
    /* A line for each call, saying what the front end had made of it. */
    std::ofstream calls{"calls.log", std::ios::app};

    /* p4c flattens meta.wv.inbound into a field such as T._wv_inbound0. */
    uint32_t
    argument(const std::string &name)
    {
        const bm::Header &scalars = get_header("scalars");

        for (size_t i = 0; i < scalars.size(); i++) {
            if (scalars.get_field_name(i).find("._wv_" + name) !=
                std::string::npos)
                return scalars[i].get_uint();
        }
        std::abort();
    }

    void
    operator()() override
    {
        bm::Packet &packet = get_packet();
        uint32_t inbound = argument("inbound");
        uint32_t ethertype = argument("ethertype");
        uint32_t network = argument("network");
        std::vector<bm::Header *> headers;
        std::vector<char> frame;

        calls << inbound << ' ' << ethertype << ' ' << network;
        for (const char *name : header_names) {
            bm::Header &header = get_header(name);
            size_t at = frame.size();

            if (!header.is_valid())
                continue;
            frame.resize(at + header.get_nbytes_packet());
            header.deparse(&frame[at]);
            headers.push_back(&header);
            calls << ' ' << name;
        }
        calls << std::endl;
        frame.insert(frame.end(), packet.data(),
                     packet.data() + packet.get_data_size());

        if (!wv_module_lispp(device, reinterpret_cast<uint8_t *>(frame.data()),
                             frame.size(), inbound, ethertype, network)) {
            get_field("standard_metadata.egress_spec").set(drop_port);
            return;
        }
        const char *next = frame.data();
        for (bm::Header *header : headers) {
            header->extract(next, get_phv());
            next += header->get_nbytes_packet();
        }
        std::copy_n(next, packet.get_data_size(), packet.data());
    }
};

} // namespace

REGISTER_PRIMITIVE_W_NAME("wv_lispp", Lispp);
