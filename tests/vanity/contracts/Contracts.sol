// SPDX-License-Identifier: MIT OR Apache-2.0
// Contracts for tests/vanity/evm.rs. .ci/evm compiles them.
pragma solidity ^0.8.0;

import {CREATE3} from "solmate/src/utils/CREATE3.sol";

contract Token {
    address public owner;
    string public name;

    constructor(address owner_, string memory name_) {
        owner = owner_;
        name = name_;
    }
}

// No registry has the bytecode of ZeframLou's CREATE3Factory. This has its rule and its library.
contract PackedCreate3Factory {
    function deploy(bytes32 salt, bytes memory code) external returns (address) {
        return CREATE3.deploy(keccak256(abi.encodePacked(msg.sender, salt)), code, 0);
    }
}

contract PaddedCreate2Factory {
    function deploy(bytes32 salt, bytes memory code) external returns (address made) {
        salt = keccak256(abi.encode(msg.sender, salt));
        assembly {
            made := create2(0, add(code, 32), mload(code), salt)
        }
    }
}
